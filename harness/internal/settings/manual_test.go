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

// The manual is written here and in the struct tags, with ' for a backquote.
const (
	manualHead = `# Settings

<!-- Generated from struct tags: go test ./harness/internal/settings -update -->

Every setting is an environment variable. Most can also stand in a [plan](plans.md), under the lower-case name without
'SLOBENCH_'; those marked † cannot. A variable wins over the plan, and the plan over the default.

- Lists take commas or spaces. Switches take '1', 'true', 'yes' or 'on', and their opposites.
- A duration needs its unit: '40ms', '1m30s'. A limit whose default is 'none' also takes that word, to undo a plan.
- An empty variable counts as unset, except 'SLOBENCH_URL'.
- Relative paths start at the module root under 'go test', and otherwise at the working directory.
- All faults are reported together, before any request. An unknown 'SLOBENCH_' name is one.
`
	manualLegacy = `
## Older names for the generation benchmark

'BenchmarkGeneration' reads these where the setting beside them is not given, and takes its defaults from here.
No other suite looks at them, so an 'OPENAI_BASE_URL' left in a shell cannot run up a bill.

| Variable | Stands in for | Default | Meaning |
| --- | --- | --- | --- |
`
	manualTail = `
## Secrets

Results and messages show '[redacted]' in place of keys, header values, and the credentials and query values of URLs.
The same goes for what looks secret in 'SLOBENCH_EXTRA_BODY', a class's 'extra_body' or a launch command: the value of a field, flag or variable
whose name ends in a word such as 'key', 'token', 'secret', 'password', '_PAT' or '_PWD'.

These values are also removed from what a server says back, and from its log, also where they are escaped for HTML, JSON or a URL. Apart from API keys, values under six
characters are not searched for there.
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
	b.WriteString(backquoted(manualHead))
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
