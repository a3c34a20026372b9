package textfile

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func zipped(t *testing.T, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return b.String()
}

// cleaned reads a byte at a time, as from a slow pipe.
func cleaned(saved string) (string, error) {
	r, err := NewReader("f", iotest.OneByteReader(strings.NewReader(saved)))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}

func TestEveryFormGivesTheSameText(t *testing.T) {
	const want = "café,5 €\n\nend\n"
	crlf := strings.ReplaceAll(want, "\n", "\r\n")
	in := func(e encoding.Encoding) string {
		saved, err := e.NewEncoder().String(crlf)
		require.NoError(t, err)
		return saved
	}
	for name, saved := range map[string]string{
		"clean":                 want,
		"CRLF":                  crlf,
		"CR":                    strings.ReplaceAll(want, "\n", "\r"),
		"BOM":                   "\uFEFF" + crlf,
		"joined files with BOM": "\uFEFFcafé,5 €\r\n\r\n\uFEFFend\r\n",
		"UTF-16LE":              in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":              in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16LE, no BOM":      in(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"UTF-16BE, no BOM":      in(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
		"UTF-32":                in(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"Windows-1252":          in(charmap.Windows1252),
		"gzip":                  zipped(t, want),
		"gzip in two members":   zipped(t, want[:4]) + zipped(t, want[4:]),
		"gzip of UTF-16":        zipped(t, in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))),
	} {
		got, err := cleaned(saved)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestTextIsKept(t *testing.T) {
	for _, text := range []string{"", "x", "a stray \x00 is not UTF-16", "a \uFFFD and an inner \uFEFF"} {
		got, err := cleaned(text)
		require.NoError(t, err)
		assert.Equal(t, text, got)
	}
}

func TestBufferEdgesSplitNothing(t *testing.T) {
	for pad := bufferSize - 8; pad <= bufferSize; pad++ {
		got, err := cleaned(strings.Repeat("x", pad) + "😀\r\ny")
		require.NoError(t, err)
		assert.Equal(t, "😀\ny", got[pad:])
	}
}

func TestUnreadableFiles(t *testing.T) {
	long := zipped(t, strings.Repeat("some text\n", 50_000))
	for want, saved := range map[string]string{
		"f: the compressed data is cut short": long[:len(long)-20],
		"f: gzip: invalid checksum":           long[:len(long)-8] + "12345678",
		"f: is a zip archive or a workbook":   "PK\x03\x04rest",
		"f: is a Git LFS pointer":             "version https://git-lfs.github.com/spec/v1\n",
		"f:2: this is not text in UTF-8":      "fine\n\xcf\xf0\xe8\xe2\xe5\xf2", // Windows-1251
	} {
		_, err := cleaned(saved)
		assert.ErrorContains(t, err, want)
	}
}

func TestReadAllLimitsTheUnpackedText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.gz")
	require.NoError(t, os.WriteFile(path, []byte(zipped(t, strings.Repeat("a", 1000))), 0o644))
	text, err := ReadAll(path, 1000)
	require.NoError(t, err)
	assert.Len(t, text, 1000)

	_, err = ReadAll(path, 999)
	assert.ErrorContains(t, err, "f.gz: holds more than the limit of 999 bytes")
	_, err = ReadAll(path+".missing", 1)
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = ReadAll(filepath.Dir(path), 1)
	assert.ErrorContains(t, err, filepath.Dir(path))
}

func TestObjects(t *testing.T) {
	long := `{"a":"` + strings.Repeat(`\"}`, bufferSize) + `"}`
	for _, c := range []struct {
		name, text string
		want       []string
		lines      []int
		err        string
	}{
		{name: "lines", text: "{\"a\":1}\n\n{}", want: []string{`{"a":1}`, `{}`}, lines: []int{1, 3}},
		{name: "array", text: "[{\n\"a\":{}},\n{}]", want: []string{"{\n\"a\":{}}", `{}`}, lines: []int{1, 3}},
		{name: "escapes", text: `{"a":"\n}\\"}{}`, want: []string{`{"a":"\n}\\"}`, `{}`}, lines: []int{1, 1}},
		{name: "longer than the buffer", text: long, want: []string{long}, lines: []int{1}},
		{name: "comments", text: "```json\n// {\n{}\n```", want: []string{`{}`}, lines: []int{3}},
		{name: "cut object", text: "\n{\"a\":1", err: "f:2: the JSON object that opens here is cut short"},
		{name: "cut string", text: "{\"a\n{}", err: "f:1: not valid JSON: the line ends inside a string"},
		{name: "cut array", text: "[{},", want: []string{`{}`}, lines: []int{1}, err: "its array is not closed"},
		{name: "prose", text: "\nhello there\n", err: `f:2: expected a JSON object, found "hello there"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			var lines []int
			objects := NewObjects("f", strings.NewReader(c.text))
			for objects.Next() {
				got, lines = append(got, string(objects.Bytes())), append(lines, objects.Line())
			}
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.lines, lines)
			if c.err == "" {
				assert.NoError(t, objects.Err())
			} else {
				assert.ErrorContains(t, objects.Err(), c.err)
			}
		})
	}
}
