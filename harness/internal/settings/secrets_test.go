package settings

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/messagetest"
)

func roundTrip(t testing.TB, s Settings) (Settings, string) {
	t.Helper()
	encoded, err := json.Marshal(s)
	require.NoError(t, err)
	var stored Settings
	require.NoError(t, json.Unmarshal(encoded, &stored))
	return stored, string(encoded)
}

const secretPlan = `
configs:
  - {name: remote, url: "https://me:hidden-1@host/v1?sig=hidden-2", api_key_env: SLOBENCH_REMOTE}
  - {name: builtin, sim: {api_key: hidden-3}}
  - name: local
    launch:
      command: [serve, --api-key, hidden-4, --hf-token=hidden-5, '{"password": "hidden-6"}', "wrap --auth hidden-7",
        --max-tokens, "4096", --tokenizer, org/tokenizer, --port, {port}]
      env: {HF_TOKEN: hidden-8, MIRROR: "https://me:hidden-9@mirror", OTHER: sk-hidden-0123456789abc, CUDA_VISIBLE_DEVICES: "0,1"}
`

func TestSecretsAreNeverShown(t *testing.T) {
	t.Parallel()
	dir := files{"plan.yaml": secretPlan}.write(t)
	for name, c := range map[string]struct {
		env            []string
		secrets, shown []string
	}{
		"variables": {
			env: []string{"URL=me:hidden%2F1@host:1/v1?key=hidden-2&hidden-3", "API_KEY=hidden-4", "BASELINE_URL=https://hidden-5@old",
				"BASELINE_API_KEY=hidden-6", "HEADERS=Authorization: Basic hidden-7;;X-Shard: 1",
				`EXTRA_BODY={"a":{"api_key":"hidden-8"},"min_tokens":4}`},
			secrets: []string{"hidden/1", "hidden-2", "hidden-3", "hidden-4", "hidden-5", "hidden-6", "hidden-7", "hidden-8",
				base64.RawStdEncoding.EncodeToString([]byte("me:hidden/1"))},
			shown: []string{"@host:1/v1?key=", "Authorization", `"min_tokens":4`},
		},
		"plan": {
			env: []string{"PLAN=plan.yaml", "REMOTE=hidden-a", "!WANDB_API_KEY=hidden-b"},
			secrets: []string{"hidden-1", "hidden-2", "hidden-3", "hidden-4", "hidden-5", "hidden-6", "hidden-7", "hidden-8", "me:hidden-9",
				"sk-hidden-0123456789abc", "hidden-a", "hidden-b"},
			shown: []string{`"--max-tokens","4096"`, "org/tokenizer", "CUDA_VISIBLE_DEVICES=0,1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := load(t, dir, c.env...)
			stored, text := roundTrip(t, s)
			text += strings.Join(s.Command(), " ")
			for _, config := range s.Configs {
				if config.Launch != nil {
					text += config.Launch.String()
				}
			}
			assert.NotContains(t, text, "hidden")
			for _, shown := range c.shown {
				assert.Contains(t, text, shown)
			}
			for _, secret := range c.secrets {
				assert.Equal(t, "said [redacted] 1 4096", s.Secrets().Redact("said "+secret+" 1 4096"))
			}
			assert.Empty(t, Diff(stored, s))
			assert.Equal(t, s.Command(), stored.Command())
			assert.Equal(t, load(t, dir, c.env...).Configs, s.Configs, "marshalling must not change the original")
		})
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	t.Parallel()
	dir := files{
		"key.yaml":   "configs: {name: a, url: host, api_key_env: sk-hidden}",
		"top.yaml":   "api_key: hidden",
		"url.yaml":   `configs: {name: a, url: "ftp://me:hidden@host"}`,
		"used.yaml":  `configs: {name: a, params: {k: hidden-1}, launch: {command: [serve, -hft, "{k}", "{port}"]}}`,
		"param.yaml": "configs: {name: a, url: host, params: {hf_token: hidden}}",
	}.write(t)
	for _, assignment := range []string{
		"URL=http://me:hidden/x@host", "URL=me:1/hidden@host", "URL=me:hid?hidden@host", "URL=me:1#hidden@host", "URL=me:hidden%@host",
		"URL=ftp://host?key=hidden", "URL=host?key=a@hidden", "API_KEY=hidden\nmore", "APIKEY=hidden", "HEADERS=Bearer hidden",
		`EXTRA_BODY={"api_key": "hidden"`, "PLAN=key.yaml", "PLAN=top.yaml", "PLAN=url.yaml", "PLAN=param.yaml", "PLAN=used.yaml",
	} {
		_, err := Load(environ(assignment), dir, "")
		if assert.Error(t, err, assignment) {
			assert.NotContains(t, err.Error(), "hidden")
		}
	}
}

func TestCommand(t *testing.T) {
	t.Parallel()
	s := load(t, ".", "RATES=1 2", "API_KEY=k", "LABEL=it's $5", "GPUS=2", "OUT=run", "RESUME=1", "!PATH=/bin")
	assert.Equal(t, []string{`SLOBENCH_API_KEY='[redacted]'`, "SLOBENCH_GPUS=2", `SLOBENCH_LABEL='it'\''s $5'`, "SLOBENCH_RATES='1 2'"},
		s.Command())
}

func TestDiff(t *testing.T) {
	t.Parallel()
	const a, b = "  - {name: a, params: {mns: 64}, url: one}\n", "  - {name: b, url: two}\n"
	dir := files{
		"plan.yaml": "configs:\n" + a + b, "moved.yaml": "# same\nconfigs:\n" + a + b, "fewer.yaml": "configs:\n" + a,
		"edited.yaml": "configs:\n" + strings.Replace(a, "64", "128", 1) + b, "swapped.yaml": "configs:\n" + b + a,
	}.write(t)
	stored, _ := roundTrip(t, load(t, dir, "PLAN=plan.yaml", "SEED=18446744073709551615"))
	for assignments, want := range map[string][]string{
		"OUT=x|RESUME=1|DRY_RUN=1|MAX_TOKENS=5|MAX_DURATION=1h|API_KEY=new|REQUESTS=64|PLAN=moved.yaml": nil,

		"REQUESTS=128|TIMEOUT=1m":   {"requests: 64 → 128", "timeout: 10m0s → 1m0s"},
		"SEED=18446744073709551614": {"seed: 18446744073709551615 → 18446744073709551614"},
		"TPOT_SLO=40ms,1s":          {"slo.tpot: 40ms → 40ms,1s"},
		"INPUT_TOKENS=16":           {"workload.1.input_tokens: 2048 → 16"},
		"DURATION=1m":               {"duration: unset → 1m0s"},
		"PLAN=edited.yaml":          {"configs.a.params.mns: 64 → 128"},
		"PLAN=fewer.yaml":           {"configs.b: set → unset"},
	} {
		t.Run(assignments, func(t *testing.T) {
			assert.Equal(t, want,
				Diff(stored, load(t, dir, strings.Split("PLAN=plan.yaml|SEED=18446744073709551615|"+assignments, "|")...)))
		})
	}
	swapped := Diff(stored, load(t, dir, "PLAN=swapped.yaml", "SEED=18446744073709551615"))
	assert.Len(t, swapped, 1)
	messagetest.Assert(t, swapped, "(swapped) configs")
}

// Earlier releases masked less of a command, or the whole of a script.
func TestDiffOfLaunchesThatEarlierReleasesStored(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		stored, now []string
		same        bool
	}{
		{[]string{"--api-key", "[redacted]", "old-key"}, []string{"--api-key", "new-1", "new-2"}, true},
		{[]string{"-hft", "old-key"}, []string{"-hft", "new-key"}, true},
		{[]string{"http://[redacted]@h/m?Expires=1&Signature=[redacted]"}, []string{"http://a:b@h/m?Expires=2&Signature=c"}, true},
		{[]string{"-c", "exec serve --api-key '[redacted]' -np 2"}, []string{"-c", "exec serve --api-key 'new-key' -np 2"}, true},
		{[]string{"-c", "HF_TOKEN=[redacted]"}, []string{"-c", "HF_TOKEN=new-key serve"}, false},
		{[]string{"http://h/m?revision=1"}, []string{"http://h/m?revision=2"}, false},
	} {
		launching := func(command []string) Settings {
			return Settings{Given: Given{Configs: true}, Configs: []Config{{Name: "a", Launch: &Launch{Command: command}}}}
		}
		assert.Equal(t, c.same, len(Diff(launching(c.stored), launching(c.now))) == 0, c.stored)
	}
}
