package plain_test

import (
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/plain"
)

func TestOutsideTextStaysText(t *testing.T) {
	assert.Equal(t, `a b\u001b[2J\u202ec`, plain.Line("a\nb\x1b[2J\u202ec"))
	assert.Equal(t, `\[x\](u) \| &lt;b&gt; \*`, plain.Markdown("[x](u) | <b>\n*"))
	assert.Equal(t, "' =SUM(A1)", plain.CSV(" =SUM(A1)"))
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

func TestTable(t *testing.T) {
	table := plain.Table{Header: []string{"name", "ms"}}
	table.Add("a|b", "5")
	table.Add("c", "120")
	assert.Equal(t, "name   ms\na|b     5\nc     120\n", table.String())
	assert.Equal(t, "| name |  ms |\n| --- | ---: |\n| a\\|b |   5 |\n| c    | 120 |\n", table.Markdown())
}
