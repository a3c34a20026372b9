package settings

import (
	"encoding/json"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/internal/messagetest"
)

func TestAPlanTakesValuesFromTheEnvironment(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, `
version: 1
label: build-{env:COMMIT}
model: {env:MODEL}
rates: {env:RATES}
concurrency: [1, {env:N}]
requests: "{env:N}"
thresholds: {ttft-p50: {env:SHARE}}
headers: {X-Team: "team {env:TEAM}", X-Model: {env:MODEL}}
extra_body: {top_k: {env:N}, user: "{env:N}", think: {env:YES}}
workload: {input_tokens: {env:N}, weight: {env:N}}
configs:
  - name: at-{env:COMMIT}
    params: {slots: {env:N}, commit: {env:COMMIT}}
    required: {env:YES}
    launch:
      command: &serve ["{env:BUILD}/server", {env:MODEL}, "{slots}x{env:N}", {port}]
      env: {LIBRARY: "{env:BUILD}/lib"}
      ready_path: /{env:TEAM}
      start_timeout: "{env:N}m"
  - {name: again, params: {slots: 2}, launch: {command: [*serve, {env:SLOBENCH_OWN}]}}
  - {name: remote, gpus: {env:N}, url: "http://{env:HOST}/v1"}
  - {name: simulated, sim: {slots: {env:N}, ttft: 1s}}
`, "!COMMIT=4f2a9c1", "!MODEL=org/model", "!RATES=1,2", "!N=8", "!SHARE=9%", "!TEAM=blue", "!YES=true", "!BUILD=/my builds/new",
		"!HOST=localhost:8001", "OWN=-v")
	assert.Equal(t, []any{"build-4f2a9c1", "org/model", []float64{1, 2}, []int{1, 8}, 8, 8, 8.0},
		[]any{s.Label, s.Model, s.Rates, s.Concurrency, s.Requests, s.Workload[0].Input.Min(), s.Workload[0].Weight})
	assert.Equal(t, load(t, ".", "THRESHOLDS=ttft-p50=9%").Thresholds, s.Thresholds)
	assert.Equal(t, textproto.MIMEHeader{"X-Team": {"team blue"}, "X-Model": {"org/model"}}, s.Headers)
	assert.JSONEq(t, `{"top_k": 8, "user": "8", "think": true}`, asJSON(t, s.ExtraBody))
	assert.Equal(t, []string{"at-4f2a9c1", "again", "remote", "simulated"}, configNames(s))
	first := s.Configs[0]
	assert.JSONEq(t, `{"slots": 8, "commit": "4f2a9c1"}`, asJSON(t, first.Params))
	assert.Equal(t, []any{true, "/blue", 8 * time.Minute}, []any{first.Required, first.Launch.ReadyPath, first.Launch.StartTimeout})
	assert.Equal(t, `LIBRARY='/my builds/new/lib' '/my builds/new/server' org/model 8x8 '{port}'`, first.Launch.String())
	assert.Equal(t, []string{"/my builds/new/server", "org/model", "2x8", "{port}", "-v"}, s.Configs[1].Launch.Command)
	assert.Equal(t, []any{8, "http://localhost:8001/v1", 8}, []any{s.Configs[2].GPUs, s.Configs[2].URL, s.Configs[3].Sim.Slots})
	assert.Equal(t, []string{
		"BUILD='/my builds/new'", "COMMIT=4f2a9c1", "HOST=localhost:8001", "MODEL=org/model", "N=8", "RATES=1,2", "SHARE=9%",
		"SLOBENCH_OWN=-v", "SLOBENCH_PLAN=plan.yaml", "TEAM=blue", "YES=true",
	}, s.Command())
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func TestAVariableStaysOneValue(t *testing.T) {
	t.Parallel()
	for _, value := range []string{
		"a b, c", "[a, b]", "{a: b}", "a\nb: c", "*alias", "null", "~", "<<", "{tp}", "{{tp}}", "{model}", "{env:OTHER}", `", "x": "\`, "$HOME",
	} {
		s := loadPlan(t, `
extra_body: '{"user": "{env:V}"}'
workload: {extra_body: {user: {env:V}}}
configs: {name: a, params: {tp: 2, own: {env:V}}, launch: {command: [&v {env:V}, *v, "{tp}{env:V}", "{own}", "{port}"]}}
`, "!V="+value, "!OTHER=other")
		assert.Equal(t, []string{value, value, "2" + value, value, "{port}"}, s.Configs[0].Launch.Command)
		want := asJSON(t, map[string]string{"user": value})
		assert.JSONEq(t, want, asJSON(t, s.ExtraBody))
		assert.JSONEq(t, want, asJSON(t, s.Workload[0].ExtraBody))
	}
}

func TestOtherProgramsBracesStayText(t *testing.T) {
	t.Parallel()
	dir := files{"own.yaml": `extra_body: {user: "{env:HOME}"}`, "plan.yaml": `
version: 1
workload: own.yaml
extra_body: {tags: {env: HOME}}
configs: {name: a, launch: {command: ["${env:HOME}", "cpu{env:prod}", "{env: HOME}", "{env.HOME}", "{{env:HOME}}", "{port}"]}}
`}.write(t)
	s := load(t, dir, "PLAN=plan.yaml", "!HOME=/home/a")
	assert.Equal(t, []string{"${env:HOME}", "cpu{env:prod}", "{env: HOME}", "{env.HOME}", "{env:HOME}", "{port}"}, s.Configs[0].Launch.Command)
	assert.NotContains(t, asJSON(t, s), "/home/a")
}

func TestBadVariablesInAPlan(t *testing.T) {
	t.Parallel()
	const launch = "configs: {name: a, launch: {command: [server, '{port}', "
	key := "SECRET" + strings.Repeat("x", 120) // longer than any message quotes
	for plan, want := range map[string]string{
		"requests: 1\nrates: [{env:GONE}]":                        "plan.yaml:2 … rates … GONE",
		launch + "{env:BLANK}]}}":                                 "configs.launch.command … BLANK",
		"label: '{env:BINARY}'":                                   "BINARY … UTF-8",
		"label: '{env:GONE:-x}'":                                  "{env:GONE:-x}",
		"label: '{env:lower}'":                                    "{env:lower}",
		"label: {env: LIST}":                                      "{env:NAME}",
		"requests: 1\nlabel: {env:LIST}/x":                        "line 2",
		launch + "--flag={env:LIST}]}}":                           "line 1",
		launch + "{env:PORTED}]}}":                                "PORTED … {port}",
		"requests: {env:LIST}":                                    "requests … 1,2",
		"rates: [4, {env:LIST}]":                                  "LIST … rates",
		"thresholds: {default: {env:LIST}}":                       "LIST … thresholds",
		"headers: {A: {env:LINES}}":                               "LINES … headers",
		"label: {env:MY_TOKEN}":                                   "MY_TOKEN … label",
		"label: {env:SHAPED}":                                     "SHAPED … label",
		"requests: {env:MY_TOKEN}":                                "MY_TOKEN … requests",
		"configs: {name: {env:MY_TOKEN}, url: h}":                 "MY_TOKEN … configs.name",
		"configs: {name: a, url: 'h/{env:MY_TOKEN}'}":             "MY_TOKEN … URL",
		"seed: &v {env:MINE}\n" + launch + "--key, *v]}}":         "MINE … seed",
		"configs: {name: a, url: h, api_key_env: {env:MINE}}":     "api_key_env",
		"configs: {name: a, url: h, params: {p: {env:MY_TOKEN}}}": "MY_TOKEN … configs.params.p",
	} {
		_, err := Load(environ("PLAN=plan.yaml", "!BLANK= ", "!BINARY=\xff", "!lower=1", "!LIST=1,2", "!PORTED=--port={port}", "!LINES=a;;B: b",
			"!MY_TOKEN="+key, "!MINE="+strings.ToUpper(key)+"2", "!SHAPED=hf_SECRET0123456789abcdef"), files{"plan.yaml": plan}.write(t), "")
		messagetest.Assert(t, err, want, plan)
		assert.NotContains(t, err.Error(), "SECRET", plan)
		assert.NotContains(t, err.Error(), "\n", "one fault has one line")
	}
}

func TestSecretVariablesAreStoredNowhere(t *testing.T) {
	t.Parallel()
	dir := files{"plan.yaml": `
label: {env:COMMIT}
headers: {X-Team: {env:TEAM}}
extra_body: {user: "id {env:MY_TOKEN}", pin: {env:DOOR_KEY}, api_key: {env:FIELD}}
workload: {extra_body: {user: {env:MY_TOKEN}}}
configs:
  - name: a
    launch:
      command: ["/builds/{env:COMMIT}/server", {env:MY_TOKEN}, {env:SHAPED}, --key, "id-{env:PART}", {env:PART},
        --token, {env:TINY}, {port}]
      env: {PLAIN: {env:MY_TOKEN}}
      ready_path: /{env:MY_TOKEN}
  - {name: b, url: {env:ADDRESS}}
  - {name: c, url: "http://me:{env:LOGIN}@localhost/v1?sig={env:QUERY}"}
  - {name: d, sim: {api_key: {env:SIM}}}
`}.write(t)
	variables := func(round string, more ...string) []string {
		all := []string{
			"PLAN=plan.yaml", "!COMMIT=4f2a9c1", "!CACHE_KEY=linux-4f2a9c1", "!DOOR_KEY=7654321" + round, "!TINY=zq" + round,
			"!SHAPED=hf_SECRET0123456789abcdef" + round, "!ADDRESS=http://me:SECRETurl" + round + "@localhost:8000/v1?k=zq",
		}
		for _, name := range []string{"TEAM", "MY_TOKEN", "FIELD", "PART", "LOGIN", "QUERY", "SIM"} {
			all = append(all, "!"+name+"=SECRET"+name+round)
		}
		return append(all, more...)
	}
	s := load(t, dir, variables("1")...)
	replaced := load(t, dir, variables("1", "EXTRA_BODY={}", "HEADERS=X-Build: 4f2a9c1")...)
	for _, s := range []Settings{s, replaced} {
		assert.NotRegexp(t, "SECRET|7654321|zq", asJSON(t, s)+s.Configs[0].Launch.String()+asJSON(t, s.Workload[0].PublicBody))
		assert.Contains(t, s.Configs[0].Launch.String(), "/builds/4f2a9c1/server")
		assert.Subset(t, s.Command(), []string{
			"COMMIT=4f2a9c1", "MY_TOKEN='[redacted]'", "FIELD='[redacted]'", "ADDRESS='http://[redacted]@localhost:8000/v1?k=[redacted]'",
		})
	}
	assert.Equal(t, "SECRETMY_TOKEN1", s.Configs[0].Launch.Command[1])
	assert.NotContains(t, s.Secrets().Redact(strings.Join(variables("1"), " ")), "SECRET", "a server may echo any of them")

	was, _ := roundTrip(t, s)
	assert.Empty(t, Diff(was, load(t, dir, variables("2")...)), "secrets may be rotated")
	changes := Diff(was, load(t, dir, variables("1", "!COMMIT=77e01bd")...))
	require.Len(t, changes, 2)
	assert.Regexp(t, `^configs\.a\.launch\.command: /builds/4f2a9c1/.* → /builds/77e01bd/`, changes[0])
}

func TestABuildStaysReadableThoughItHoldsAKeyFile(t *testing.T) {
	t.Parallel()
	build := t.TempDir()
	s := loadPlan(t, `configs: {name: a, launch: {command: ["{env:BUILD}/server", --ssl-key, "{env:BUILD}/key.pem", "{port}"]}}`,
		"!BUILD="+build)
	assert.JSONEq(t, asJSON(t, []string{build + "/server", "--ssl-key", "[redacted]", "{port}"}),
		gjson.Get(asJSON(t, s), "configs.0.launch.command").Raw)
	assert.Equal(t, build, s.Given.Variables["BUILD"])
}

func TestAStoredRunIsFollowedInItsValues(t *testing.T) {
	t.Parallel()
	dir := files{"plan.yaml": "requests: {env:N}\nlabel: '{env:TTFT_SLO}'"}.write(t)
	was, _ := roundTrip(t, load(t, dir, "PLAN=plan.yaml", "URL=h", "!N=7", "!TTFT_SLO=no limit"))

	now, _ := following(t, dir, "URL=h", was.ForGating("run"))
	assert.Equal(t, 7, now.Requests)
	assert.False(t, now.IsSet("TTFT_SLO"), "a plan's variable is no setting, whatever its name")

	changed := func(p Precedent) (Settings, error) {
		return p.Load(environ("PLAN=plan.yaml", "URL=h", "!N=9", "!TTFT_SLO=no limit"), dir, "")
	}
	own, err := changed(nil)
	require.NoError(t, err)
	resumed, _, err := own.Follow(was.ForResuming("run"), changed)
	require.NoError(t, err)
	assert.Equal(t, []string{"requests: 7 → 9"}, Diff(was, resumed))
}
