package settings

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/internal/messagetest"
)

const week = `phases:
  - {name: steady, rate: 10, duration: 1m}
  - {name: rollout, rate: 10, duration: 3m, run: [kubectl, rollout, restart, deploy/llm], max_outage: 2s, max_cut: 0}
  - {name: spike, rate: 30, duration: 20s, optional: true}
  - {name: storm, rate: 10, duration: 30s, cancel: 50%}
  - {name: after, rate: 10, duration: 1m, recover_within: 15s}
`

func loadScenario(t *testing.T, text string, assignments ...string) Settings {
	t.Helper()
	return load(t, files{"s.yaml": text}.write(t), append(assignments, "SCENARIO=s.yaml")...)
}

func TestScenarioFile(t *testing.T) {
	t.Parallel()
	dir := files{"ops/plan.yaml": "scenario: week/s.yaml", "ops/week/s.yaml": week}.write(t)
	s := load(t, dir, "PLAN=ops/plan.yaml")
	at := func(rate float64, d time.Duration, cancel float64) traffic.Phase {
		return traffic.Phase{Rate: rate, FinalRate: rate, Duration: d, Cancel: cancel}
	}
	rollout := Action{
		Command: []string{"kubectl", "rollout", "restart", "deploy/llm"}, Dir: filepath.Join(dir, "ops", "week"),
		Shown: "kubectl rollout restart deploy/llm",
	}
	assert.Equal(t, []Phase{
		{Name: "steady", Place: "week/s.yaml:2", SLO: s.SLO, Phase: at(10, time.Minute, 0)},
		{
			Name: "rollout", Place: "week/s.yaml:3", SLO: s.SLO, Phase: at(10, 3*time.Minute, 0),
			Action: rollout, MaxOutage: 2 * time.Second, MaxCut: new(0),
		},
		{Name: "spike", Place: "week/s.yaml:4", SLO: s.SLO, Phase: at(30, 20*time.Second, 0), Optional: true},
		{Name: "storm", Place: "week/s.yaml:5", SLO: s.SLO, Phase: at(10, 30*time.Second, 0.5)},
		{Name: "after", Place: "week/s.yaml:6", SLO: s.SLO, Phase: at(10, time.Minute, 0), RecoverWithin: 15 * time.Second},
	}, s.Phases)
}

func TestPhasesScaleWithTheRunAndItsServer(t *testing.T) {
	t.Parallel()
	const text = `version: 1
phases:
  - {name: up, ramp: [0, 2.5 X], duration: startup + 1m, recover_within: startup+30s, server: restart, cancel: 0.25}
  - {name: long, rate: 3x, duration: 1h, soak: yes}
`
	phases := loadScenario(t, text, "MIN_RATE=4", "DURATION=8h").Phases
	assert.Equal(t, traffic.Phase{FinalRate: 10, Duration: time.Minute, Cancel: 0.25}, phases[0].Phase)
	assert.Equal(t, 30*time.Second, phases[0].RecoverWithin)
	assert.True(t, phases[0].DurationAfterStartup && phases[0].RecoveryAfterStartup)
	assert.Equal(t, Restart, phases[0].Action.Server)
	assert.Equal(t, traffic.Phase{Rate: 12, FinalRate: 12, Duration: 8 * time.Hour}, phases[1].Phase)

	planned := load(t, files{"plan.yaml": "{scenario: soak, duration: 30s}"}.write(t), "PLAN=plan.yaml")
	assert.Equal(t, time.Hour, planned.Phases[1].Duration, "a plan's duration is that of its other loads")
}

func TestPhaseLimitsHoldForEveryClass(t *testing.T) {
	t.Parallel()
	s := load(t, files{
		"s.yaml": "phases: [{name: a, rate: 1, duration: 1s, pass_rate: 50%, slo: {ttft: 9s, tpot: none}}, {name: b, rate: 1, duration: 1s}]",
		"w.yaml": "[{name: chat, slo: {ttft: 1s, e2e: 5s}}, {name: batch, slo: {tpot: 1s}}]",
	}.write(t), "SCENARIO=s.yaml", "WORKLOAD=w.yaml", "TPOT_SLO=40ms,80ms", "STALL_SLO=2s")
	assert.Equal(t, slo.SLO{
		Limits: slo.Limits{slo.TTFT: {Base: 9 * time.Second}, slo.Stall: {Base: 2 * time.Second}}, PassRate: 0.5,
		Classes: []slo.Class{{Name: "chat", Limits: slo.Limits{slo.E2E: {Base: 5 * time.Second}}}},
	}, s.Phases[0].SLO)
	assert.Equal(t, s.SLO, s.Phases[1].SLO)
}

func TestScenarioPresets(t *testing.T) {
	t.Parallel()
	names, err := fs.Glob(fixtures.Files("scenarios"), "*.yaml")
	require.NoError(t, err)
	require.Len(t, names, 5)
	longest := map[string]time.Duration{
		"example": 27 * time.Second, "spike": 7 * time.Minute, "cancel": 7 * time.Minute, "restart": 5 * time.Minute,
	}
	for _, name := range names {
		name = strings.TrimSuffix(name, ".yaml")
		phases := load(t, ".", "SCENARIO="+name, "MIN_RATE=7").Phases
		var total time.Duration
		for _, p := range phases {
			total += p.Duration
		}
		assert.True(t, name == "soak" || total <= longest[name], name)
		assert.True(t, name == "example" || phases[0].Rate == 7, name)
	}
}

func TestScenarioCommandsKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	s := loadScenario(t,
		`phases: [{name: a, rate: {env:RATE}, duration: 1s, run: [roll, --token, written-secret, "x{env:MY_KEY}", {env:ZONE}]}]`,
		"!RATE=3", "!MY_KEY=imported-secret", "!ZONE=eu-west-1", "!OTHER_TOKEN=inherited-secret")
	assert.Equal(t, 3.0, s.Phases[0].Rate)
	assert.Equal(t, []string{"roll", "--token", "written-secret", "ximported-secret", "eu-west-1"}, s.Phases[0].Action.Command)
	assert.Subset(t, s.Secrets(), []string{"written-secret", "imported-secret", "inherited-secret"})
	stored, err := json.Marshal(s)
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "-secret")
	assert.Subset(t, s.Command(), []string{"RATE=3", "ZONE=eu-west-1"})
}

func TestScenarioIsResumedButNotTakenFromABaseline(t *testing.T) {
	t.Parallel()
	dir := files{"s.yaml": week}.write(t)
	stored, _ := roundTrip(t, load(t, dir, "SCENARIO=s.yaml"))
	assert.NotContains(t, stored.ForGating("run"), "SCENARIO")
	resumed, err := stored.ForResuming("run").Load(nil, t.TempDir(), "")
	require.NoError(t, err)
	assert.Empty(t, Diff(stored, resumed))
	changes := map[string]string{"50%": "40%", "deploy/llm": "deploy/other", ", max_cut: 0": "", "15s": "15s, slo: {e2e: 9s}"}
	for old, changed := range changes {
		now := loadScenario(t, strings.Replace(week, old, changed, 1))
		now.Scenario = stored.Scenario
		assert.NotEmpty(t, Diff(stored, now), old)
	}
}

func TestScenarioFaults(t *testing.T) {
	t.Parallel()
	const first = "phases:\n- {name: a, rate: 1, duration: 1m}\n"
	second := func(keys string) string { return first + "- {name: b, " + keys + "}" }
	with := func(keys string) string { return second("rate: 1, duration: 1m, " + keys) }
	for _, c := range []struct{ name, text, place, names string }{
		{"bare list", "- {name: a, rate: 1, duration: 1m}", "1", "phases"},
		{"no phases", "version: 1\nphases: []", "2", "phases"},
		{"nothing asked", "phases:\n- {name: a, rate: 1, duration: 1m, optional: true}", "2", "optional"},
		{"version", first + "version: 2", "3", "2"},
		{"no mapping", first + "- spike", "3", "mapping"},
		{"unknown key", with("recover: 5s"), "3", "recover_within"},
		{"no name", first + "- {rate: 1, duration: 1m}", "3", "name"},
		{"same name", first + "- {name: a, rate: 1, duration: 1m}", "3", `"a"`},
		{"no rate", second("duration: 1m"), "3", "rate"},
		{"rate with unit", second("rate: 10/s, duration: 1m"), "3", "10/s"},
		{"rate and ramp", with("ramp: [1, 2]"), "3", "ramp"},
		{"short ramp", second("ramp: 1-5, duration: 1m"), "3", "ramp"},
		{"no unit", second("rate: 1, duration: 60"), "3", "60"},
		{"bare percentage", with("cancel: 50"), "3", "50%"},
		{"few cancelled", with("cancel: 10%"), "3", "8"},
		{"all cancelled", with("cancel: 100%"), "3", "95%"},
		{"no outage at all", with("max_outage: 0"), "3", "max_outage"},
		{"share of cuts", with("max_cut: 1%"), "3", "1%"},
		{"late recovery", with("recover_within: 1m"), "3", "recover"},
		{"shell line", with("run: kubectl rollout restart"), "3", "list"},
		{"placeholder", with(`run: [curl, "localhost:{port}"]`), "3", "{{port}}"},
		{"unset variable", with("run: [roll, {env:ZONE}]"), "3", "ZONE"},
		{"secret name", first + "- {name: {env:MY_KEY}, rate: 1, duration: 1m}", "3", "MY_KEY"},
		{"two actions", with("run: [roll], server: kill"), "3", "server"},
		{"unknown action", with("server: reboot"), "3", "reboot"},
		{"start while up", with("server: start"), "3", "start"},
		{"kill while down", with("server: stop") + "\n- {name: c, rate: 1, duration: 1m, server: kill}", "4", "kill"},
		{"tiers", with("slo: {tpot: [1s, 2s]}"), "3", "tpot"},
		{"pass rate", with("pass_rate: 99"), "3", "pass_rate"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Load(environ("SCENARIO=s.yaml", "!MY_KEY=imported-secret"), files{"s.yaml": c.text}.write(t), "")
			messagetest.Assert(t, err, "s.yaml:"+c.place+" … "+c.names)
		})
	}
}
