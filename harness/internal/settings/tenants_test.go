package settings

import (
	"fmt"
	"net/textproto"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestATenantKeepsItsOwnRateCredentialsAndPassRate(t *testing.T) {
	t.Parallel()
	const classes = `[{name: chat, api_key: literal-key, slo: {pass_rate: 99%}}, {name: rest},
  {name: batch, rate: 2, pass_rate: 0.5, api_key: {env:ONE}, headers: {X-Tier: "tier {env:TWO}"}}]`
	dir := files{"w.yaml": classes, "p.yaml": "workload: " + classes}.write(t)
	for _, source := range []string{"SLOBENCH_WORKLOAD=w.yaml", "SLOBENCH_PLAN=p.yaml"} {
		s, err := Load([]string{source, "SLOBENCH_PASS_RATE=90%", "ONE=first-value", "TWO=second-value"}, dir, "")
		assert.NoError(t, err)
		want := workload.Credentials{APIKey: "first-value", Headers: textproto.MIMEHeader{"X-Tier": {"tier second-value"}}}
		assert.Equal(t, want, s.Workload[2].Credentials)
		assert.Equal(t, 2.0, workload.Beside(s.Workload))
		assert.Equal(t, 0.9, s.SLO.PassRate)
		assert.Equal(t, []slo.Class{{Name: "chat", PassRate: 0.99}, {Name: "batch", PassRate: 0.5}}, s.SLO.Impose(slo.TTFT, slo.Limit{}).Classes)

		back, stored := roundTrip(t, s)
		assert.Empty(t, Diff(s, back))
		for _, secret := range []string{"literal-key", "first-value", "second-value"} {
			assert.NotContains(t, fmt.Sprint(stored, s.Command(), mixOf(t, s).Traits(), s.Secrets().Redact(secret)), secret)
		}
	}
}

func TestWhatATenantCannotHaveIsRefused(t *testing.T) {
	t.Parallel()
	for want, plan := range map[string]string{
		"every class … rate":   "workload: [{name: a, rate: 1}, {name: b, rate: 2}]",
		"weight … rate":        "workload: [{name: a}, {name: b, rate: 2, weight: 1}]",
		`rate: "0"`:            "workload: [{name: a}, {name: b, rate: 0}]",
		"target_rate … b at 2": "{target_rate: 9, workload: [{name: a}, {name: b, rate: 2}]}",
		"pass_rate … both":     "workload: [{name: a}, {name: b, pass_rate: 1, slo: {pass_rate: 1}}]",
		"pass_rate … every":    "{pass_rate: 0.9, workload: [{name: a, pass_rate: 1}, {name: b, pass_rate: 1}]}",
		"class b … one … two":  "{configs: [{name: x, url: one}, {name: y, url: two}], workload: [{name: a}, {name: b, api_key: some-key}]}",
	} {
		_, err := Load([]string{"SLOBENCH_PLAN=p.yaml"}, files{"p.yaml": plan}.write(t), "")
		messagetest.Assert(t, err, want)
	}
}
