// Package messagetest lets a test check a message while only a golden file holds its words.
package messagetest

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"gotest.tools/v3/golden"
)

var (
	home, _ = os.Getwd() // before any test changes it
	// varying matches a temporary directory, a listener's address and the package's directory.
	varying  = regexp.MustCompile(`[^\s"(=]*/Test[^\s/]*/\d{3}|127\.0\.0\.1:\d{5}|` + regexp.QuoteMeta(home))
	caseName = regexp.MustCompile(`^\(.*?\)( |$)`)
	mu       sync.Mutex
	updated  = map[string][]string{} // the entries of each golden file
)

// Assert checks that a message, such as an error, names some values and is the one that testdata/messages holds for this case.
// About lists the values with " … " between them, after an optional name in parentheses: `(no unit) SLOBENCH_TIMEOUT … "30"`.
// A case is told from the others of its test by its subtest, by any input and by about.
func Assert(t testing.TB, message any, about string, input ...any) {
	t.Helper()
	text := varying.ReplaceAllString(fmt.Sprint(message), "*")
	assert.False(t, message == nil || about != "" && text == "", "there is no message about %s", about)
	for value := range strings.SplitSeq(caseName.ReplaceAllString(about, ""), " … ") {
		assert.Regexp(t, `(^|\D)`+regexp.QuoteMeta(varying.ReplaceAllString(value, "*"))+`(\D|$)`, text)
	}
	test, subtest, _ := strings.Cut(t.Name(), "/")
	heading := strings.Join(strings.Fields(fmt.Sprintf("# %s %s [%s]", subtest, fmt.Sprintln(input...), about)), " ")
	file := home + "/testdata/messages/" + test + ".txt"
	entry := varying.ReplaceAllString(heading, "*") + "\n" + text + "\n\n"
	mu.Lock()
	defer mu.Unlock()
	if golden.FlagUpdate() {
		updated[file] = slices.Compact(slices.Sorted(slices.Values(append(updated[file], entry))))
		golden.Assert(t, strings.Join(updated[file], ""), file)
	}
	assert.True(t, strings.Contains(string(golden.Get(t, file))+"# ", entry+"# "), "the golden file %s lacks:\n%s", file, entry)
}
