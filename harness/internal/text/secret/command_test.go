package secret

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

var marked = regexp.MustCompile(`«([^»]*)»`)

// In each case, «» marks what must be masked, and all else must stay. ¦ separates the arguments, and $ opens an entry of env.
func TestMaskCommand(t *testing.T) {
	for _, c := range []string{
		`serve¦--max-num-batched-tokens¦8192¦--tokenizer¦org/tok¦--api-key-file¦keys.txt¦--port¦{port}`,
		`serve¦--no-auth¦model¦--enable-request-id-headers¦model¦--override-kv¦tokenizer.ggml.add_bos_token=bool:false`,
		`mpirun¦-H¦node1:4,node2:4¦docker¦-v¦/secrets:/run/secrets¦-e¦HF_TOKEN¦org/auth:latest¦-c¦4096¦http://host:80/a@b`,
		`serve¦--api-key¦«SECRET1»¦«SECRET2»¦--port¦{port}`,
		`serve¦--api-key¦«SECRET1,SECRET2»¦{port}`,
		`serve¦--api-key¦«SECRET1»¦model.gguf¦--api-key=«SECRET2»¦org/model`,
		`serve¦--hf-token¦«-SECRET1»¦model¦-hft¦«SECRET2»¦--admin_api_key=«SECRET3 more»¦--auth¦-m¦model`,
		`env¦HF_TOKEN=«SECRET1 and more»¦docker¦-e¦DB_PASS=«SECRET2»¦--env=API_KEY_2=«SECRET3»¦image`,
		`srun¦--export=ALL,HF_TOKEN=«SECRET1»,VLLM_USE_V1=0,GH_PAT=«SECRET2»¦serve`,
		`sh¦-c¦HF_TOKEN=«SECRET1» serve --port {port} --api-key «SECRET2» «SECRET3» 2>&1 | tee log`,
		`sh¦-c¦HF_TOKEN=«SECRET1» serve`,
		`sh¦-c¦HF_TOKEN=«SECRET1»`,
		`ssh¦host¦HF_TOKEN=«SECRET1» serve {port}`,
		`bash¦-lc¦export A_KEY='«SECRET1 b»';B_KEY="«SECRET2\"c»" serve --api-key \` + "\n «SECRET3»\nexec other",
		`sh¦-c¦ssh host "sh -c 'HF_TOKEN=«SECRET1» serve -hft \"«SECRET2»\" -m model'"`,
		`sh¦-c¦HF_TOKEN=$(cat file) serve # don't` + "\nserve -hft «SECRET1»",
		`sh¦-c¦serve --api-key "«$MINE»"¦$MINE=«SECRET1»¦$OTHER=visible`,
		`serve¦-mu¦https://«user:SECRET1»@host/m.gguf?revision=main&X-Amz-Date=«20260101»&X-Amz-Signature=«SECRET2»`,
		`serve¦--model=s3://«id:a/SECRET1»@bucket/m¦https://host/m?token=«SECRET2»&ref=v2¦https://host/?«SECRET3»`,
		`sh¦-c¦curl 'https://host/m?sv=«1»&sig=«SECRET1»' -H "«X-Team: SECRET2»" && serve`,
		`serve¦--header¦«Authorization: Basic SECRET1»¦--extra¦X-Api-Key: «SECRET2»¦--extra=Cookie: «a=SECRET3; b=SECRET4»`,
		`serve¦{"n": 1, "api_keys": ["«SECRET1»", "«SECRET2»"], "headers": {"X-Team": "«SECRET3»"}, "max_tokens": 2}`,
		`serve¦--config={"args":["--hf-token","«SECRET1»"],"env":"A_KEY=«SECRET2»","url":"http://h/?s=«SECRET3»","n":1}`,
		`sh¦-c¦serve --config "{\"token\": \"«SECRET1»\", \"n\": 1}" --other "{'password': '«SECRET2»'}"`,
		`serve¦«hf_SECRET10123456789abcdef»`,
		`$OTEL_EXPORTER_OTLP_HEADERS=«Authorization=Bearer SECRET1,x-team=SECRET2»¦$CUDA_VISIBLE_DEVICES=0,1¦$EMPTY_KEY=`,
		`$ARGS=--api-key «SECRET1» -c 512¦$HTTPS_PROXY=http://«me:SECRET2»@proxy:3128¦$DB=host=db;Password=«SECRET3»`,
	} {
		split := func(text string) (command, env []string) {
			for word := range strings.SplitSeq(text, "¦") {
				if entry, ok := strings.CutPrefix(word, "$"); ok {
					env = append(env, entry)
				} else {
					command = append(command, word)
				}
			}
			return command, env
		}
		want := slices.Concat(split(marked.ReplaceAllString(c, plain.Redacted)))
		command, env, secrets := MaskCommand(split(marked.ReplaceAllString(c, "$1")))
		assert.Equal(t, want, slices.Concat(command, env))
		command, env, _ = MaskCommand(command, env)
		assert.Equal(t, want, slices.Concat(command, env), "a stored command is masked again when it is compared")
		for _, text := range regexp.MustCompile(`SECRET\d`).FindAllString(c, -1) {
			holds := func(s string) bool { return strings.Contains(s, text) && strings.Count(s, "SECRET") == 1 }
			assert.True(t, slices.ContainsFunc(secrets, holds), "%s of %s is not in %q", text, c, secrets)
		}
	}
}

func TestPartsOfASecretAreFoundAlone(t *testing.T) {
	_, _, secrets := MaskCommand([]string{"--api-key", "first1,second2", "--url", "http://me:pass%2Fword@host"},
		[]string{"OTLP_HEADERS=Authorization=Bearer%20third3,x-team=fourth4"})
	assert.Subset(t, secrets, []string{"first1", "second2", "pass/word", "fourth4", "third3"})
	assert.NotContains(t, secrets, "Authorization")
}

func TestANamedSecretIsMaskedAfterAnyText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{" ", "\n", `"`, "'", `\`, "=", ":", "{", "[", "-c", "--api-key", "token", "a", "://", "?", "@",
		"é"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		command, _, _ := MaskCommand([]string{"-c", text, text, "--hf-token", "SECRET1"}, []string{"A=" + text})
		assert.Equal(t, plain.Redacted, command[4])
	})
}

func TestNamesOfSecrets(t *testing.T) {
	for _, name := range []string{"GH_PAT", "MY_PWD", "DB_PASS", "--db-pwd", "API_KEY_2", "SECRET_PROD", "SENTRY_DSN"} {
		assert.True(t, IsName(name), name)
	}
	for _, name := range []string{"PWD", "OLDPWD", "PATH", "COMPAT", "BYPASS", "--fusion-pass", "second_pass", "MAX_TOKENS",
		"MAX_TOKEN_LEN"} {
		assert.False(t, IsName(name), name)
	}
}
