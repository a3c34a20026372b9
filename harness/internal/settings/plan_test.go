package settings

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/corpus"
	"github.com/slobench/slobench/internal/messagetest"
)

func loadPlan(t *testing.T, text string, assignments ...string) Settings {
	t.Helper()
	return load(t, files{"plan.yaml": text}.write(t), append(assignments, "PLAN=plan.yaml")...)
}

func configNames(s Settings) []string {
	var names []string
	for _, c := range s.Configs {
		names = append(names, c.Name)
	}
	return names
}

func TestPlanIsBelowVariables(t *testing.T) {
	t.Parallel()
	dir := files{"plans/trace.csv": "", "ca.pem": "", "plans/p.yaml": `
version: 1
rates: [2, 1]
concurrency: 1, 2
warmup: 3
duration: 1m
e2e_slo: 5s
prompt: " as written "
trace: trace.csv
label: 1.10
extra_body: {chat_template_kwargs: {enable_thinking: false}}
stop: ["a,b", "\n"]
thresholds: {ttft-p95: 15%}
`}.write(t)
	s := load(t, dir, "PLAN=plans/p.yaml", "URL=host", "API_KEY=k", "WARMUP=0", "REQUESTS=9", "E2E_SLO=none", "CA_FILE=ca.pem")
	assert.Equal(t, []float64{1, 2}, s.Rates)
	assert.Equal(t, []int{1, 2}, s.Concurrency)
	assert.Zero(t, s.Warmup)
	assert.Zero(t, s.Duration, "a count in the environment beats a duration in the plan")
	assert.Zero(t, s.SLO.Limits[slo.E2E].Base)
	assert.Equal(t, " as written ", s.Prompt)
	assert.Equal(t, filepath.Join(dir, "plans", "trace.csv"), s.Trace)
	assert.Equal(t, filepath.Join(dir, "ca.pem"), s.CAFile)
	assert.Equal(t, "1.10", s.Label)
	assert.JSONEq(t, `{"enable_thinking": false}`, string(s.ExtraBody["chat_template_kwargs"]))
	assert.Equal(t, Sequences{"a,b", "\n"}, s.Stop)
	assert.Equal(t, "ttft-p95=15%", s.Thresholds.String())
	assert.True(t, s.IsSet("RATES"))
	assert.False(t, s.Named())
	assert.Equal(t, []Config{{Name: "default", GPUs: 1, URL: "host", APIKey: "k"}}, s.Configs)
}

func TestConfigs(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, `
configs:
  - &remote {name: a, url: "host:1", required: yes}
  - {<<: *remote, name: b, api_key_env: SLOBENCH_API_KEY, model: own, gpus: 3, params: {tp: 2}}
  - name: c
    params: {tp: 4, share: 0.90, fast: true, version: "1.10", id: 007}
    launch:
      command: [serve, {model}, [--port, {port}], "--share={share}", '{"a":{"tp":{tp}}}', "{{tp}}", "{}", ""]
      env: {GPUS: {tp}, EMPTY: ""}
      ready_path: /ready
      start_timeout: 1m
  - name: d
    params: {n: 8}
    sim: {slots: {n}, tpot: "{n}ms", faults: [{kind: http_500, every: 2}, {kind: stall, delay: 2s}]}
`, "API_KEY=k", "MODEL=m", "GPUS=5")
	require.Len(t, s.Configs, 4)
	assert.True(t, s.Named())
	assert.Equal(t, Config{Name: "a", GPUs: 5, Required: true, Model: "m", URL: "host:1"}, s.Configs[0], "no key unless it is named")
	assert.Equal(t, Config{Name: "b", GPUs: 3, Required: true, Model: "own", URL: "host:1", APIKey: "k",
		Params: Params{{"tp", "2", true}}}, s.Configs[1])
	assert.Equal(t, 4, s.Configs[2].GPUs)
	assert.Equal(t, &Launch{
		Command: []string{"serve", "m", "--port", "{port}", "--share=0.90", `{"a":{"tp":4}}`, "{tp}", "{}", ""},
		Env:     []string{"GPUS=4", "EMPTY="}, ReadyPath: "/ready", StartTimeout: time.Minute, Dir: filepath.Dir(s.Plan),
	}, s.Configs[2].Launch)
	assert.Equal(t, `GPUS=4 EMPTY='' serve m --port '{port}' --share=0.90 '{"a":{"tp":4}}' '{tp}' '{}' ''`, s.Configs[2].Launch.String())
	assert.Equal(t, &sim.Config{Slots: 8, TPOT: 8 * ms,
		Faults: []sim.Fault{{Kind: sim.FaultHTTP500, Every: 2}, {Kind: sim.FaultStall, Delay: 2000 * ms}}}, s.Configs[3].Sim)

	stored, text := roundTrip(t, s)
	assert.Contains(t, text, `"params":{"tp":4,"share":0.90,"fast":true,"version":"1.10","id":"007"}`)
	assert.Equal(t, s.Configs[2].Params, stored.Configs[2].Params)
	assert.True(t, stored.Named())
}

func TestMatrix(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, `
configs:
  matrix: {tp: [1, 2], mns: [8, 16, 32], model: [org/m]}
  exclude: [{tp: 1, mns: [16, 32]}, {mns: 32}]
  url: "node{tp}:80{mns}"
`)
	assert.Equal(t, []string{"tp1_mns8_modelorg-m", "tp2_mns8_modelorg-m", "tp2_mns16_modelorg-m"}, configNames(s))
	last := s.Configs[2]
	assert.Equal(t, []any{2, "node2:8016", "org/m"}, []any{last.GPUs, last.URL, last.Model})
}

func TestBadPlans(t *testing.T) {
	t.Parallel()
	bomb := "configs:\n  - &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("  - &a%d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	const ten, config = "[0,1,2,3,4,5,6,7,8,9]", "configs:\n  - name: a\n    "
	const thousand = "{url: h, matrix: {a: " + ten + ", b: " + ten + ", c: " + ten
	for name, c := range map[string]struct{ text, want string }{
		"empty":               {"# nothing\n", "plan.yaml"},
		"syntax":              {"rates: 1\nrequests: 2\n\twarmup: 1", "3"},
		"no-break space":      {"rates: 1\nrequests:\u00a02\nwarmup: 1", "2"},
		"unclosed list":       {"rates: 1\nconcurrency: [1", "YAML"},
		"not a mapping":       {"- a", "plan.yaml:1"},
		"two documents":       {"rates: 1\n---\nrates: 2", "plan.yaml:3 … YAML"},
		"version":             {"version: 2", `plan.yaml:1 … "2"`},
		"unknown key":         {"rates: 1\nmin-rate: 1", `plan.yaml:2 … "min-rate" … "min_rate"`},
		"key twice":           {"rates: 1\nrates: 2", `plan.yaml:2: "rates"`},
		"no value":            {"min_rate:\nrates: 1", "plan.yaml:1: min_rate"},
		"bare duration":       {"\ntpot_slo: [40]", `plan.yaml:2: tpot_slo: "40": "40"`},
		"NaN":                 {"rates: [.nan]", ""},
		"list for one value":  {"requests: [1, 2]", "requests"},
		"url at the top":      {"url: host", ""},
		"secret at the top":   {"api_key: a", "SLOBENCH_API_KEY"},
		"too large":           {strings.Repeat("# filler\n", 120_000), "plan.yaml"},
		"alias bomb":          {bomb, ""},
		"alias cycle":         {"configs: &a [*a]", ""},
		"no configs":          {"configs: []", ""},
		"no name":             {"configs: [{url: h}]", ""},
		"unsafe name":         {"configs: [{name: ../a, url: h}]", `"../a"`},
		"same name":           {config + "url: h\n  - {name: A, url: h}", "plan.yaml:4 … A"},
		"no server":           {config + "gpus: 1", "plan.yaml:2"},
		"two servers":         {config + "url: h\n    sim: {}", "url … launch … sim"},
		"bad tp":              {config + "url: h\n    params: {tp: auto}", `tp: "auto"`},
		"reserved param":      {config + "url: h\n    params: {port: 1}", "port"},
		"key is not set":      {config + "url: h\n    api_key_env: MY_KEY", "plan.yaml:4: api_key_env … MY_KEY"},
		"command as a string": {config + "launch: {command: 'serve --port {port}'}", ""},
		"no port":             {config + "launch: {command: [serve]}", ""},
		"unknown placeholder": {config + "launch: {command: [serve, '{prot}']}",
			"plan.yaml:3 … {prot} … {port}"},
		"a placeholder like none": {config + "launch: {command: [serve, '{banana}']}",
			"{banana}"},
		"a key like none": {config + "launch: {command: [a, {port}], banana: 1}",
			`"banana" … launch … command`},
		"unknown launch key": {config + "launch: {command: [a, {port}], timeout: 1m}", `"start_timeout"`},
		"bad ready path":     {config + "launch: {command: [a, {port}], ready_path: health}", ""},
		"unknown sim key":    {config + "sim: {max_seq: 1}", `"max_seqs"`},
		"unknown fault key":  {config + "sim: {faults: [{kind: hang, evry: 2}]}", `"every"`},
		"bad sim value":      {config + "sim: {tpot: 5}", `plan.yaml:3: tpot: "5"`},
		"invalid sim":        {config + "sim: {slots: 2}", "plan.yaml:3: sim … max_seqs"},
		"name ignores axis":  {config + "url: h\n    matrix: {n: [1, 2]}", ""},
		"empty axis":         {"configs: {url: h, matrix: {n: []}}", ""},
		"axis is a param":    {"configs: {url: h, params: {n: 1}, matrix: {n: [1]}}", ""},
		"idle exclusion":     {"configs: {url: h, matrix: {n: [1, 2]}, exclude: [{n: 3}]}", ""},
		"all excluded":       {"configs: {url: h, matrix: {n: [1]}, exclude: [{n: 1}]}", ""},
		"mistyped exclusion": {"configs: {url: h, matrix: {mns: [1]}, exclude: [{msn: 1}]}", `"mns"`},
		"huge matrix":        {"configs: " + thousand + ", d: [1, 2]}}", "1000"},
		"too many configs":   {"configs: [{name: a, url: h}, " + thousand + "}}]", "1000"},
		"a baseline alone": {config + "url: h\n    baseline: true",
			"1 … 1"},
		"two baselines": {"configs: [{name: a, url: h, baseline: true}, {name: b, url: h, baseline: yes}, {name: c, url: h}]",
			"2 … 3"},
		"a required baseline": {"configs: [{name: a, url: h, baseline: true, required: true}, {name: b, url: h}]",
			"SLO"},
		"a stored baseline too": {"baseline: plan.yaml\nconfigs: [{name: a, url: h, baseline: true}, {name: b, url: h}]",
			"baseline"},
		"fewer starts than asked": {"starts: 5\nmax_starts: 4", "5"},
		"unknown class key": {"workload:\n  input: 5",
			`plan.yaml:2 … "input" … "input_tokens"`},
		"nameless class":  {"workload: [{name: a}, {weight: 2}]", ""},
		"zero weight":     {"workload: [{name: a, weight: 0}, {name: b}]", "0"},
		"tiers in a mix":  {"workload: [{name: a, slo: {tpot: [1s, 2s]}}, {name: b}]", ""},
		"unknown preset":  {"workload: {preset: chats}", `"chats"`},
		"preset is a mix": {"workload: {preset: mixed}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := Load(environ("PLAN=plan.yaml"), files{"plan.yaml": c.text}.write(t), "")
			messagetest.Assert(t, err, c.want)
		})
	}
}

func TestPlanFromPowerShellOrMarkdown(t *testing.T) {
	t.Parallel()
	clean, err := fs.ReadFile(fixtures.Files("plans"), "vllm.yaml")
	require.NoError(t, err)
	var saved []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(string(clean), "\n", "\r\n"))) {
		saved = append(saved, byte(unit), byte(unit>>8))
	}
	assert.Empty(t, Diff(load(t, ".", "PLAN=vllm"), loadPlan(t, string(saved))))
	assert.Empty(t, Diff(load(t, ".", "PLAN=vllm"), loadPlan(t, "```yaml\n"+string(clean)+"```\n")))
}

func TestPromptsMustBeText(t *testing.T) {
	t.Parallel()
	dir := files{"bad.txt": "one\r\ncaf\xe9\r\n", "good.txt": "\uFEFFa real \uFFFD\r\n",
		"plan.yaml": "version: 1\nrates: 1\nprompt: caf\xe9\n"}.write(t)
	assert.Equal(t, "a real \uFFFD\n", load(t, dir, "PROMPT_FILE=good.txt").Prompt)
	for variable, want := range map[string]string{
		"PROMPT_FILE=bad.txt": "bad.txt:2 … UTF-8",
		"PLAN=plan.yaml":      "plan.yaml:3 … UTF-8",
		"PROMPT=caf\xe9":      "SLOBENCH_PROMPT … UTF-8",
	} {
		_, err := Load(environ(variable), dir, "")
		messagetest.Assert(t, err, want)
	}
}

func TestEmbeddedPlans(t *testing.T) {
	t.Parallel()
	for name, count := range map[string]int{"vllm": 8, "sglang": 8, "llamacpp": 2, "sim": 3} {
		s := load(t, ".", "PLAN="+name, "MODEL=m")
		assert.Len(t, s.Configs, count, name)
		stored, _ := roundTrip(t, s)
		assert.Empty(t, Diff(stored, s), name)
	}
	for _, c := range load(t, ".", "PLAN=vllm").Configs {
		assert.Equal(t, c.GPUs == 8, strings.Contains(c.Launch.String(), "--enable-expert-parallel"), c.Name)
	}
}

func TestVLLMPlanIsTheReferenceSweep(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(corpus.Path(t, "data/reference-surface.json"))
	require.NoError(t, err)
	var reference struct {
		Contract json.RawMessage
		Results  []struct{ Config json.RawMessage } `json:"config_results"`
	}
	require.NoError(t, json.Unmarshal(data, &reference))

	s := load(t, ".", "PLAN=vllm")
	class := s.Workload[0]
	var tiers []float64
	for _, tier := range s.SLO.AllTiers() {
		tiers = append(tiers, float64(tier.Millis()))
	}
	contract, err := json.Marshal(map[string]any{
		"input_tokens": class.Input.Max(), "output_tokens": class.Output.Max(), "prefix_caching": class.PrefixTokens > 0,
		"rates": s.Rates, "requests_per_anchor": s.Requests, "target_pass_rate": s.SLO.PassRate,
		"tpot_slos_ms": tiers, "ttft_slo_ms": float64(s.SLO.Limits[slo.TTFT].For(class.Input.Max())),
	})
	require.NoError(t, err)
	assert.JSONEq(t, string(reference.Contract), string(contract))
	require.Len(t, s.Configs, len(reference.Results))
	for i, c := range s.Configs {
		config, err := json.Marshal(append(c.Params, Param{Name: "name", Value: c.Name}))
		require.NoError(t, err)
		assert.JSONEq(t, string(reference.Results[i].Config), string(config))
	}
}

// FuzzPlan checks that whatever loads can be stored and resumed.
func FuzzPlan(f *testing.F) {
	for _, name := range []string{"vllm", "sim"} {
		text, err := fs.ReadFile(fixtures.Files("plans"), name+".yaml")
		require.NoError(f, err)
		f.Add(string(text))
	}
	f.Add("workload: [{preset: rag, slo: {ttft: 1s}}, {name: b, turns: 2}]\n" +
		"extra_body: {a: [1]}\nconfigs: {url: h, matrix: {n: [1, 2]}, exclude: {n: 1}}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "prompt_file") {
			t.Skip("would read a file of the fuzzer's choosing")
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, "plan.yaml"), []byte(text), 0o666))
		if s, err := Load(environ("PLAN=plan.yaml"), dir, ""); err == nil {
			stored, _ := roundTrip(t, s)
			assert.Empty(t, Diff(stored, s))
			assert.NotEmpty(t, s.Configs)
		}
	})
}
