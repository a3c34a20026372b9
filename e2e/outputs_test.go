package e2e_test

import (
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/livetest"
)

type storedOutputs struct {
	Outcome, Reason string
	Findings        []struct{ Kind, Condition string }
	Conditions      []struct {
		Condition, Outcome  string
		Compared, Identical int
		Weak                bool
		Outside             int     `json:"outside_top_five"`
		Difference          float64 `json:"mean_difference"`
	}
}

// outputs runs a comparison to its end, whatever it says of speed, and returns what it says of outputs.
func (j *job) outputs() storedOutputs {
	j.t.Helper()
	_ = j.Run() // speed is noisy, and the file tells the rest
	return j.storedOutputs()
}

func (j *job) storedOutputs() storedOutputs {
	j.t.Helper()
	var run struct {
		Gate struct{ Outputs storedOutputs }
	}
	require.NoError(j.t, json.Unmarshal([]byte(j.file("regression", "run.json")), &run))
	require.NotEmpty(j.t, run.Gate.Outputs.Outcome, j.text())
	return run.Gate.Outputs
}

// why returns the kind of what decided the check, and the condition under which it was found.
func (o storedOutputs) why(t *testing.T) []string {
	t.Helper()
	require.NotEmpty(t, o.Findings, o.Reason)
	return []string{o.Findings[0].Kind, o.Findings[0].Condition}
}

// scored requires that every condition was compared by its log-probabilities.
func (o storedOutputs) scored(t *testing.T) {
	t.Helper()
	require.Len(t, o.Conditions, 6, o.Reason)
	for _, c := range o.Conditions {
		t.Logf("%-12s %2d of %2d identical, %2d outside the top five, mean difference %.5f: %s", c.Condition, c.Identical, c.Compared,
			c.Outside, c.Difference, c.Outcome)
		assert.False(t, c.Weak, c.Condition)
	}
}

// noTPOT allows for a reply so short and quick that it is read at once, whose TPOT of 0 the gate would refuse.
const noTPOT = "tpot-p50=off,tpot-p95=off"

// fewTrials spends next to nothing on speed. Its requests are short, because the prompts under load take turns with them.
var fewTrials = with(loose, "SLOBENCH_INPUT_TOKENS=192", "SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_REQUESTS=4", "SLOBENCH_CONCURRENCY=4",
	"SLOBENCH_TRIALS=2", "SLOBENCH_MAX_TRIALS=2", "SLOBENCH_THRESHOLDS="+noTPOT)

// storeBaseline returns the folder of a run of Serving.
func storeBaseline(t *testing.T, url string, variables ...string) string {
	t.Helper()
	return slobench(t, with(with(fewTrials, variables...), "SLOBENCH_URL="+url), "run", "Serving", "--count", "2").exits(0).out
}

func against(t *testing.T, baseline, url string, variables ...string) *job {
	t.Helper()
	return slobench(t, with(with(fewTrials, variables...), "SLOBENCH_BASELINE="+baseline, "SLOBENCH_URL="+url), "run", "Regression", "-v")
}

func TestGarbageFailsEveryFormOfTheGate(t *testing.T) {
	t.Parallel()
	quick := sim.Config{StepTime: 10 * time.Microsecond}
	healthy := simulator(t, quick)
	quick.Faults = []sim.Fault{{Kind: sim.FaultGarbage}}
	baseline := storeBaseline(t, healthy.URL)
	asked := 0
	for _, entry := range healthy.Log() {
		if entry.RequestID == "outputs-1" {
			asked++
		}
	}
	assert.Equal(t, 1, asked, "a run is sampled once, however often it is repeated")

	j := against(t, baseline, simulator(t, quick).URL).exits(1)
	assert.Contains(t, j.text(), "--- FAIL: TestRegression/outputs")
	found := j.storedOutputs()
	assert.Equal(t, []string{"looping", "idle"}, found.why(t))
	summary := strings.ReplaceAll(j.file("regression", "summary.md"), `\`, "")
	for _, text := range []string{j.text(), summary, html.UnescapeString(j.file("regression", "report.html"))} {
		assert.Regexp(t, `(?s)`+regexp.QuoteMeta(found.Reason)+`.*The lighthouse keeper.*word word.*!!!!`, text)
	}

	gate := func(variables []string, args ...string) *job {
		return slobench(t, variables, append([]string{"gate", "--threshold", "default=1000%," + noTPOT}, args...)...)
	}
	assert.Regexp(t, `(?s) "!!!!.*\nFAILED: `+regexp.QuoteMeta(found.Reason), gate(nil, baseline, j.out).exits(1).text())
	assert.Contains(t, gate(nil, "--markdown", baseline, filepath.Join(j.out, "regression", "bench.txt")).exits(1).text(), "| cache hit ")
	skipsFor := func(kind string, variables ...string) {
		check := parseJSON[struct{ Outputs storedOutputs }](t, gate(variables, "--json", baseline, j.out).exits(3).text()).Outputs
		assert.Equal(t, []string{kind, ""}, check.why(t))
		assert.Positive(t, gate(variables, baseline, j.out).exits(3).told(check.Reason))
	}
	skipsFor("output_check_off", "SLOBENCH_OUTPUT_CHECK=0")
	assert.Contains(t, gate(nil, "--output-tolerance", "much", baseline, j.out).exits(2).text(), "OUTPUT_TOLERANCE")

	path := filepath.Join(baseline, "serving", "outputs.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"schema": "slobench-outputs-v3", "samples": 1}`), 0o600))
	assertMessage(t, "outputs of a later format", gate(nil, baseline, j.out).exits(2).refusal(), "outputs.json")
	require.NoError(t, os.Remove(path))
	skipsFor("no_base_outputs")
}

// The live tests of outputs judge no speed, so they may share the machine.
func TestLiveOutputsOnLlamaServer(t *testing.T) {
	t.Parallel()
	quantized := func(kind string) []string {
		path := filepath.Join(t.TempDir(), strings.ToLower(kind)+".gguf")
		out, err := exec.Command(livetest.Program(t, "llama-quantize"), livetest.Model(t, fixtures.Model{}), path, kind, "1").CombinedOutput()
		require.NoError(t, err, "%s", out)
		return []string{"--model", path}
	}
	baseline := storeBaseline(t, livetest.LlamaServer(t, livetest.Options{Args: []string{"--parallel", "1", "--ctx-size", "8192"}}))
	for _, tc := range []struct {
		name     string
		args     []string
		outcome  string
		passesAt string // a tolerance
	}{
		{name: "other kernels", args: []string{"-fa", "off", "-ub", "32"}, outcome: "passed"},
		{name: "Q8_0", args: quantized("Q8_0"), outcome: "passed"},
		{name: "Q4_0", args: quantized("Q4_0"), outcome: "failed", passesAt: "0.3"},
		{name: "wrong rope base", args: []string{"--rope-freq-base", "3"}, outcome: "failed"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			j := against(t, baseline, livetest.LlamaServer(t, livetest.Options{Args: tc.args}))
			found := j.outputs()
			found.scored(t)
			assert.Equal(t, tc.outcome, found.Outcome, j.text())
			assert.Empty(t, parseJSON[struct{ Notes []string }](t, j.file("regression", "outputs.json")).Notes, "the cache was hit")
			if tc.passesAt == "" {
				return
			}
			t.Run("on purpose", func(t *testing.T) {
				again := slobench(t, []string{"SLOBENCH_OUTPUT_TOLERANCE=" + tc.passesAt}, "gate", "--json", "--threshold", noTPOT, baseline, j.out)
				_ = again.Run() // its status is that of the speed
				var gate struct{ Outputs storedOutputs }
				require.NoError(t, json.Unmarshal([]byte(again.text()), &gate), again.text())
				gate.Outputs.scored(t)
				assert.Equal(t, "passed", gate.Outputs.Outcome, gate.Outputs.Reason)
			})
		})
	}
}

func TestLiveOutputsOnOllama(t *testing.T) {
	t.Parallel()
	url := livetest.Ollama(t, livetest.Options{})
	j := against(t, storeBaseline(t, url), url)
	found := j.outputs()
	found.scored(t)
	assert.Equal(t, "passed", found.Outcome, j.text())
}

// reasoningTemplate opens every reply with reasoning, which the generated model never closes.
const reasoningTemplate = `{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' }}` +
	`{% if m.reasoning_content %}{{ '<think>\n' + m.reasoning_content + '\n</think>\n' }}{% endif %}{{ m.content + '<|im_end|>\n' }}` +
	`{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n<think>\n' }}{% endif %}`

func TestLiveOutputsFailWhenReasoningIsNoLongerParsed(t *testing.T) {
	t.Parallel()
	args := []string{"--chat-template-file", writeFile(t, "reasoning.jinja", reasoningTemplate)}
	url := livetest.LlamaServer(t, livetest.Options{Args: args})
	const native = "SLOBENCH_API=llamacpp" // on which nothing changes, so that only the check meets the parser
	baseline := storeBaseline(t, url, native)

	j := against(t, baseline, url, native)
	found := j.outputs()
	found.scored(t)
	assert.Equal(t, "passed", found.Outcome, j.text())

	j = against(t, baseline, livetest.LlamaServer(t, livetest.Options{Args: append(args, "--reasoning-format", "none")}), native).exits(1)
	assert.Equal(t, []string{"reasoning_differs", "chat"}, j.storedOutputs().why(t), j.text())
}

func TestLiveOutputsOnVLLM(t *testing.T) {
	t.Parallel()
	const quick = "VLLM_CPU_BASE_MS=1"
	url := livetest.VLLM(t, livetest.Options{Env: []string{quick}})
	baseline := storeBaseline(t, url)
	t.Run("unchanged", func(t *testing.T) {
		j := against(t, baseline, url)
		found := j.outputs()
		found.scored(t)
		assert.Equal(t, "passed", found.Outcome, j.text())
	})
	t.Run("one token in twenty is wrong", func(t *testing.T) {
		j := against(t, baseline, livetest.VLLM(t, livetest.Options{Env: []string{quick, "VLLM_CPU_CORRUPT=0.05"}}))
		found := j.outputs()
		found.scored(t)
		for _, c := range found.Conditions {
			assert.Equal(t, "failed", c.Outcome, c.Condition)
		}
		assert.Equal(t, 1, j.ProcessState.ExitCode())
		assert.Contains(t, j.text(), "--- FAIL: TestRegression/outputs")
		assert.Equal(t, []string{"outside_top_five", "idle"}, found.why(t))
		assert.Positive(t, j.told(found.Reason), j.text())
	})
}
