package plain_test

import (
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

func TestOutsideTextStaysText(t *testing.T) {
	assert.Equal(t, `a b\u001b[2J\u202ec`, plain.Line("a\nb\x1b[2J\u202ec"))
	assert.Equal(t, `\[x\](u) \| &lt;b&gt; \*`, plain.Markdown("[x](u) | <b>\n*"))
	assert.Equal(t, `@&zwnj;a (@&zwnj;b/c) \_@&zwnj;d pass@40ms`, plain.Markdown("@a (@b/c) _@d pass@40ms"))
	assert.Equal(t, "' =SUM(A1)", plain.CSV(" =SUM(A1)"))
	assert.Equal(t, `'＝1;'"@x"; a-b`, plain.CSV(`＝1;"@x"; a-b`))
	assert.Equal(t, "org/model", plain.CSV("org/model"))
	assert.Equal(t, "äö…", plain.Clip("äöüß", 3))
}

func TestFileNamesAreLocalAndDistinct(t *testing.T) {
	assert.Equal(t, "tp4_mns=64", plain.FileName("tp4_mns=64"))
	seen := map[string]bool{}
	for _, text := range []string{"", ".", "..", "../x", "a/b", `a\b`, "a_b", strings.Repeat("x", 300), strings.Repeat("x", 301)} {
		name := plain.FileName(text)
		assert.True(t, filepath.IsLocal(name) && filepath.Base(name) == name && len(name) < 120, name)
		assert.False(t, seen[name], name)
		seen[name] = true
	}
}

func TestRedactFindsEchoedSpellings(t *testing.T) {
	const key = `sk-a/b"c d`
	text := strings.Join([]string{key, `sk-a\/b\"c d`, "sk-a%2Fb%22c+d", base64.RawStdEncoding.EncodeToString([]byte(key))}, ";")
	assert.Equal(t, strings.Repeat(plain.Redacted+";", 3)+plain.Redacted, plain.Secrets{"", key}.Redact(text))
	assert.Equal(t, text, plain.Secrets(nil).Redact(text))
}

func TestRedactFindsAKeyEscapedForHTML(t *testing.T) {
	for _, echoed := range []string{
		`a&amp;&lt;b&#34;&#39;/`,         // Go
		`a&amp;&lt;b&quot;&#x27;/`,       // Python
		`a&amp;&lt;b&quot;&#039;/`,       // PHP
		`a&amp;&lt;b"'/`,                 // quotes left alone
		`a&<b\"'/`, `a\u0026\u003cb\"'/`, // JSON
		`a\u0026amp;\u0026lt;b\u0026#34;\u0026#39;/`, `a&amp;&lt;b&quot;&#039;\/`, // HTML inside JSON
	} {
		assert.Equal(t, "key [redacted].", plain.Secrets{`a&<b"'/`}.Redact("key "+echoed+"."), echoed)
	}
}

func TestLogsHoldNoCommand(t *testing.T) {
	for text, want := range map[string]string{
		"::error::x":                 `:\u003aerror::x`,
		"a\n \t\u00a0::add-mask::x":  "a\n \t\u00a0:\\u003aadd-mask::x",
		"a ###[error]x ##[group]":    `a ##\u0023[error]x #\u0023[group]`,
		"##vso[task.complete]":       `#\u0023vso[task.complete]`,
		"::1, std::vector, ## Title": "::1, std::vector, ## Title",
	} {
		assert.Equal(t, want, plain.Log(text))
		assert.Equal(t, want, plain.Log(want), "a second pass changes nothing")
	}
	assert.Equal(t, ` :\u003aerror::x`, plain.Line("\r::error::x"))
}

func TestTable(t *testing.T) {
	table := plain.Table{Header: []string{"name", "ms"}}
	table.Add("a|b", "5")
	table.Add("c", "120")
	assert.Equal(t, "name   ms\na|b     5\nc     120\n", table.String())
	assert.Equal(t, "| name |  ms |\n| --- | ---: |\n| a\\|b |   5 |\n| c    | 120 |\n", table.Markdown())
}

func TestWrap(t *testing.T) {
	for text, want := range map[string]string{
		"just ≤ ten":             "just ≤ ten",
		"one two three four 567": "one two\n  three\n  four 567",
		"a unbreakable-word b":   "a\n  unbreakable-word\n  b",
		"two\nlines":             "two lines",
		"then comes ::error::x":  "then comes\n  :\\u003aerror::x",
	} {
		assert.Equal(t, want, plain.Wrap(text, 10))
	}
}

func TestAFigureThatRoundsUpKeepsThreeDigits(t *testing.T) {
	assert.Equal(t, []string{"10.0", "100", "9.99"}, []string{plain.Figure(9.999), plain.Figure(99.96), plain.Figure(9.99)})
}
