package figure

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the table of figures in docs/definitions.md")

const manualHeader = "| In reports | In CSV | In `bench.txt` | Meaning |\n| --- | --- | --- | --- |\n"

// manualRow returns f's row in the manual, or "" if no output shows f.
func manualRow(f Figure) string {
	code := func(name, ofLatency string) string {
		switch {
		case name == "":
			return ""
		case f.Spread != nil:
			name += ofLatency
		}
		return "`" + name + "`"
	}
	if f.Heading+f.Column+f.Unit == "" {
		return ""
	}
	return fmt.Sprintf("| %s | %s | %s | %s |\n", f.Heading, code(f.Column, "_*_ms"), code(f.Unit, "-*-sec"), f.Meaning)
}

func TestManualIsCurrent(t *testing.T) {
	const path = "../../../docs/definitions.md"
	want := manualHeader
	for _, f := range slices.Concat(OfLoad, OfTier) {
		row := manualRow(f)
		assert.True(t, row == "" || f.Meaning != "", "this figure needs a Meaning: %s", row)
		want += row
	}
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	manual := strings.ReplaceAll(string(data), "\r\n", "\n")
	table := regexp.MustCompile(regexp.QuoteMeta(manualHeader) + `(\|.*\n)*`).FindString(manual)
	require.NotEmpty(t, table)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(manual, table, want, 1)), 0o666))
		return
	}
	assert.Equal(t, want, table, "run make docs")
}
