package settings

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"
)

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// generatedCells returns the cells that open each variable's row of the manual, by the variable's name.
func generatedCells() map[string][]string {
	cells := map[string][]string{}
	for _, v := range variables() {
		name := code(prefix + v.name())
		if v.is("noplan") {
			name += " †"
		}
		cells[prefix+v.name()] = []string{name, code(v.Tag.Get("default")), code(v.Tag.Get("example"))}
	}
	for _, v := range variablesOf[legacyVariables]() {
		cells[v.name()] = []string{code(v.name()), code(prefix + v.Tag.Get("for")), code(v.Tag.Get("default"))}
	}
	return cells
}

// variableRow matches a row with a variable's name and meaning, whether or not the cells between them are there yet.
var variableRow = regexp.MustCompile("^\\| `([A-Z][A-Z\\d_]*)`.*\\| ([^|]*[^| ]) \\|$")

func readManual(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestManualIsCurrent(t *testing.T) {
	t.Parallel()
	const path = "../../../docs/settings.md"
	cells, lines := generatedCells(), strings.Split(readManual(t, path), "\n")
	for i, line := range lines {
		match := variableRow.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		name, meaning := match[1], match[2]
		require.NotNil(t, cells[name], "%s is no variable, or has two rows", name)
		lines[i] = "| " + strings.Join(append(cells[name], meaning), " | ") + " |"
		delete(cells, name)
		if !golden.FlagUpdate() {
			assert.Equal(t, lines[i], line, "run make docs")
		}
	}
	assert.Empty(t, sortedKeys(cells), "add a row | `NAME` | Its meaning. | for each to docs/settings.md, and run make docs")
	if golden.FlagUpdate() {
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o666))
	}
}

func TestEveryExampleIsValid(t *testing.T) {
	t.Parallel()
	for _, v := range variables() {
		example := v.Tag.Get("example")
		require.NotEmpty(t, example, v.name())
		present := files{}
		if v.is("path") {
			for path := range strings.SplitSeq(example, ",") {
				present[path] = "text"
			}
		}
		companions := map[string][]string{
			"BATCH_SIZE": {"API=rerank"}, "IMAGE_SIZE": {"IMAGES=1"}, "RESUME": {"OUT=run"}, "REPLICAS": {"URL=host"},
			"SHARD": {"SHARDS=1"}, "SHARDS": {"SHARD=0", "OUT=run", "URL=host"},
		}
		s := load(t, present.write(t), append(companions[v.name()], v.name()+"="+example)...)
		stored, _ := roundTrip(t, s)
		assert.Empty(t, Diff(stored, s), v.name())
		if !v.is("noplan") {
			present["plan.yaml"] = v.key() + ": " + v.planExample()
			assert.True(t, load(t, present.write(t), append(companions[v.name()], "PLAN=plan.yaml")...).IsSet(v.name()), v.name())
		}
	}
}

func TestPlansInTheManualLoad(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readManual(t, "../../../docs/plans.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		loadPlan(t, block[1], "!STAGING_KEY=k", "!OLD_DIR=/builds/old", "!NEW_DIR=/builds/new", "!NEW_VERSION=4f2a9c1")
	}
}
