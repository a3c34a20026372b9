package settings

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

// The manual is written here and in the struct tags, with ' for a backquote and ~~~ for a code fence.
const (
	manualHead = `# Settings

<!-- Generated from struct tags: go test ./harness/internal/settings -update -->

You configure slobench with environment variables, and this page lists them all. For example, this requires that 95% of requests
get their first token within 500 ms, at 2 requests a second:

~~~console
$ SLOBENCH_URL=http://localhost:8000 SLOBENCH_TTFT_SLO=500ms SLOBENCH_MIN_RATE=2 slobench run Sweep
~~~

You can also put a setting in a [plan](plans.md), under its lower-case name without 'SLOBENCH_', unless it is marked † below. A variable
overrides the plan, and the plan overrides the default. [Definitions](definitions.md) explains terms such as load, trial and wait.

- Separate the items of a list with commas or spaces.
- Turn a switch on with '1', 'true', 'yes' or 'on', and off with '0', 'false', 'no' or 'off'.
- Give every duration a unit, as in '40ms' or '1m30s'.
- If a setting's default is 'none', you can also set it to 'none', to cancel a value from the plan.
- An empty variable counts as unset, except for 'SLOBENCH_URL'.
- Relative paths start at the root of the module under 'go test', and otherwise at the working directory.
- slobench reports all wrong settings together, before it sends any request. An unknown 'SLOBENCH_' variable is an error too.
`
	manualLegacy = `
## Older names for the generation benchmark

For [older scripts](migrating.md#generation), 'BenchmarkGeneration' also reads these variables, unless you set the new name. If you set
neither, it uses the defaults in this table. No other suite reads them, so an 'OPENAI_BASE_URL' left in your shell cannot run up a bill.

| Variable | New name | Default | Meaning |
| --- | --- | --- | --- |
`
	manualTail = `
## Secrets

Results and messages show '[redacted]' in place of these secrets:

- API keys, the values of headers, and the credentials and query values of URLs.
- In 'SLOBENCH_EXTRA_BODY' and a class's 'extra_body', the value of a field with a secret's name. Such a name ends in a word such as 'key',
  'token', 'secret', 'password', '_PAT' or '_PWD'.
- In a [launch command](plans.md#launching) and its 'env', the values in the table below. The same rules apply inside a shell script, a
  quoted text or a JSON argument, and the rest of the command stays visible.

| Secret | Examples |
| --- | --- |
| The value of a flag, variable or field with a secret's name | '--hf-token X', '--hf-token=X', '-hft X', '-e HF_TOKEN=X', '{"password": "X"}' |
| Every word between '--api-key' and the next flag | '--api-key X Y' |
| Headers | '--header X', '-H X', 'OTEL_EXPORTER_OTLP_HEADERS=X', 'Authorization: X', 'Bearer X' |
| A URL's credentials and query values, except those that choose a file, such as 'revision' | 'https://X@host/model.gguf?sig=X' |
| A key of a well-known shape | 'sk-…', 'hf_…', 'ghp_…' |
| A variable that a script puts in one of these places | 'MINE' in '--api-key $MINE' |

slobench cannot recognise a secret that has none of these marks, such as a bare argument, so pass it in a variable with a secret's name.
A resumed run compares the command without its secrets: you may rotate a key, but any other change is refused.

slobench also removes these values from a server's replies and its log, even if they are escaped for HTML, JSON or a URL. It does the same
for the secrets in the environment that a launched server inherits. It does not search there for values shorter than six characters,
except for the API keys that slobench itself sends.
`
)

var quoted = regexp.MustCompile(`(^|\W)'([^'\n]+)'`)

func backquoted(text string) string { return quoted.ReplaceAllString(text, "$1`$2`") }

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func manual() string {
	var b strings.Builder
	b.WriteString(strings.ReplaceAll(backquoted(manualHead), "~~~", "```"))
	var topics []string
	rows := map[string]string{}
	for _, v := range variables() {
		if topic := v.Tag.Get("topic"); topic != "" {
			topics = append(topics, topic)
		}
		name := code(prefix + v.name())
		if v.is("noplan") {
			name += " †"
		}
		rows[topics[len(topics)-1]] += fmt.Sprintf("| %s | %s | %s | %s |\n", name, code(v.Tag.Get("default")), code(v.Tag.Get("example")), backquoted(v.Tag.Get("doc")))
	}
	first := []string{"Endpoint", "SLO", "Workload", "Load", "Run"}
	for _, topic := range append(first, topics...) {
		if rows[topic] != "" {
			fmt.Fprintf(&b, "\n## %s\n\n| Variable | Default | Example | Meaning |\n| --- | --- | --- | --- |\n%s", topic, rows[topic])
			delete(rows, topic)
		}
	}
	b.WriteString(backquoted(manualLegacy))
	for _, v := range variablesOf[legacyVariables]() {
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", code(v.name()), code(prefix+v.Tag.Get("for")), code(v.Tag.Get("default")), backquoted(v.Tag.Get("doc")))
	}
	return b.String() + backquoted(manualTail)
}

func readManual(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestManualIsCurrent(t *testing.T) {
	t.Parallel()
	const path = "../../../docs/settings.md"
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(manual()), 0o666))
	}
	assert.Equal(t, manual(), readManual(t, path), "run: go test ./harness/internal/settings -update")
}

func TestEveryExampleIsValid(t *testing.T) {
	t.Parallel()
	for _, v := range variables() {
		example := v.Tag.Get("example")
		require.NotEmpty(t, example, v.name())
		require.NotEmpty(t, v.Tag.Get("doc"), v.name())
		present := files{}
		if v.is("path") {
			for path := range strings.SplitSeq(example, ",") {
				present[path] = "text"
			}
		}
		companions := map[string][]string{"BATCH_SIZE": {"API=rerank"}, "IMAGE_SIZE": {"IMAGES=1"}, "RESUME": {"OUT=run"}, "SHARD": {"SHARDS=1"}, "SHARDS": {"SHARD=0", "OUT=run", "URL=host"}}
		s := load(t, present.write(t), append(companions[v.name()], v.name()+"="+example)...)
		stored, _ := roundTrip(t, s)
		assert.Empty(t, Diff(stored, s), v.name())
		if !v.is("noplan") {
			present["plan.yaml"] = v.key() + ": " + example
			assert.True(t, load(t, present.write(t), append(companions[v.name()], "PLAN=plan.yaml")...).IsSet(v.name()), v.name())
		}
	}
}

func TestPlansInTheManualLoad(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readManual(t, "../../../docs/plans.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		loadPlan(t, block[1], "!STAGING_KEY=k")
	}
}
