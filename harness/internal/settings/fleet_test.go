package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/messagetest"
)

func TestReplicasAreStoredWithoutSecretsAndDoNotChangeWhatIsMeasured(t *testing.T) {
	t.Parallel()
	const list = "http://me:hidden-1@a:1/metrics,b:2?key=hidden-2,http://you:hidden-3@c"
	const config = "configs: [{name: fleet, url: gateway"
	for name, pair := range map[string][2]Settings{
		"variable":     {load(t, ".", "URL=gateway", "REPLICAS="+list), load(t, ".", "URL=gateway")},
		"plan":         {loadPlan(t, config+`, replicas: ["`+list+`"]}]`), loadPlan(t, config+"}]")},
		"plan's {env}": {loadPlan(t, config+`, replicas: "{env:PODS}"}]`, "!PODS="+list), loadPlan(t, config+"}]")},
	} {
		s := pair[0]
		require.Len(t, s.Configs[0].Replicas, 3, name)
		stored, text := roundTrip(t, s)
		assert.NotContains(t, text, "hidden", name)
		assert.Equal(t, []string{"a:1", "b:2"}, []string{ReplicaName(s.Configs[0].Replicas[0]), ReplicaName(s.Configs[0].Replicas[1])})
		assert.Len(t, stored.Configs[0].Replicas, 3, name)
		assert.Empty(t, Diff(stored, pair[1]), name)
	}
}

func TestSessionHeader(t *testing.T) {
	t.Parallel()
	unset := load(t, ".")
	for text, want := range map[string]string{"": "X-Session-Id", "X-Session-ID": "X-Session-Id", "x-user": "X-User", "NONE": ""} {
		s := load(t, ".", "SESSION_HEADER="+text)
		assert.Equal(t, want, s.SessionHeaderName())
		assert.Equal(t, want == unset.SessionHeaderName(), Diff(unset, s) == nil, text)
	}
}

func TestFleetFaults(t *testing.T) {
	t.Parallel()
	dir := files{
		"plan.yaml": "configs: [{name: a, url: a}]", "top.yaml": "replicas: [a]",
		"bad.yaml": `configs: [{name: a, url: a, replicas: ["ftp://b"]}]`,
	}.write(t)
	for name, row := range map[string]struct {
		assignments []string
		names       string
	}{
		"no URL":               {[]string{"REPLICAS=a:1"}, "SLOBENCH_REPLICAS"},
		"twice":                {[]string{"URL=a", "REPLICAS=b:1,http://B:1/v1"}, "b:1"},
		"comma in a password":  {[]string{"URL=a", "REPLICAS=http://me:hidden,hidden@b"}, "SLOBENCH_REPLICAS"},
		"beside configs":       {[]string{"PLAN=plan.yaml", "REPLICAS=b:1"}, "SLOBENCH_REPLICAS"},
		"at the top of a plan": {[]string{"PLAN=top.yaml"}, "configs"},
		"in a config":          {[]string{"PLAN=bad.yaml"}, "replica 1"},
		"no header's name":     {[]string{"SESSION_HEADER=X-User: me"}, "SLOBENCH_SESSION_HEADER"},
		"a header in use":      {[]string{"SESSION_HEADER=host"}, "SLOBENCH_SESSION_HEADER"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := Load(environ(row.assignments...), dir, "")
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "hidden")
			messagetest.Assert(t, err, row.names)
		})
	}
}
