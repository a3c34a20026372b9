package textfile

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/slobench/slobench/internal/messagetest"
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
	r, err := NewReader(context.Background(), "f", iotest.OneByteReader(strings.NewReader(saved)), Dataset)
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
		"clean":               want,
		"CRLF":                crlf,
		"CR":                  strings.ReplaceAll(want, "\n", "\r"),
		"BOM":                 "\uFEFF" + crlf,
		"UTF-16LE":            in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":            in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"gzip":                zipped(t, want),
		"gzip in two members": zipped(t, want[:4]) + zipped(t, want[4:]),
		"gzip of UTF-16":      zipped(t, in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))),
	} {
		got, err := cleaned(saved)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestTextIsKept(t *testing.T) {
	for _, text := range []string{"", "x", "a stray \x00 is not UTF-16", "a \uFFFD and an inner \uFEFF", "caf\xe9 \xcf\xf0\xe8\xe2\xe5\xf2"} {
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
		"(cut at its end) f:":   long[:len(long)-20],
		"(cut at its start) f:": long[:2],
		"(bad checksum) f:":     long[:len(long)-8] + "12345678",
		"(zip) f:":              "PK\x03\x04rest",
		"(pointer) f: … LFS":    "version https://git-lfs.github.com/spec/v1\n",
	} {
		_, err := cleaned(saved)
		messagetest.Assert(t, err, want)
	}
}

func TestWideTextIsNotGuessed(t *testing.T) {
	for _, e := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		saved, err := e.NewEncoder().String("a,b\n")
		require.NoError(t, err)
		_, err = cleaned(saved)
		messagetest.Assert(t, err, "f: … UTF-8")
	}
}

func TestCheckNamesTheLine(t *testing.T) {
	require.NoError(t, Check("f", 1, []byte("café\na real \uFFFD\n")))
	for _, bad := range []string{"caf\xe9", "cut \xe2\x82", "a\x00b\x00"} {
		messagetest.Assert(t, Check("f", 10, []byte("fine\n\n"+bad+"\n\xff")), "f:12: … UTF-8", strconv.Quote(bad))
	}
}

func TestLimitsHoldForTheUnpackedText(t *testing.T) {
	limit := Limit{kind: "a test", bytes: 4 << 20, lines: 1e6, objects: 2e6}
	path := filepath.Join(t.TempDir(), "f.gz")
	for _, c := range []struct {
		unit string
		most int
		over string
	}{{"a", 4 << 20, "(bytes) 4 MiB"}, {"\n", 1e6, "(lines) 1"}, {"\r", 1e6, "(lines) 1"}, {"{}", 2e6, "(objects) 2"}} {
		require.NoError(t, os.WriteFile(path, []byte(zipped(t, strings.Repeat(c.unit, c.most))), 0o644))
		_, err := ReadAll(path, limit)
		require.NoError(t, err, c.over)

		saved, want := zipped(t, strings.Repeat(c.unit, c.most+1)), c.over+" … f.gz: … a test"
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o644))
		_, err = Open(t.Context(), path, limit)
		messagetest.Assert(t, err, want, "refused before any of it is parsed")

		piped, err := NewReader(t.Context(), "f.gz", strings.NewReader(saved), limit)
		require.NoError(t, err)
		_, err = io.ReadAll(piped)
		messagetest.Assert(t, err, want)
	}
}

func TestWhatIsNoFile(t *testing.T) {
	dir := t.TempDir()
	_, err := ReadAll(filepath.Join(dir, "missing"), Plan)
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = ReadAll(dir, Plan)
	assert.ErrorContains(t, err, dir)
}

func TestTheManualStatesTheLimits(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/importing.md")
	require.NoError(t, err)
	millions := func(n int64) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf("%d million ", n/1e6)
	}
	for _, l := range []Limit{Dataset, Trace, Surface, Import, Run, Benchmark, Prompt, Plan} {
		assert.Contains(t, string(manual), fmt.Sprintf("| %d MiB | %s| %s|", l.bytes>>20, millions(l.lines), millions(l.objects)), l.kind)
	}
}

func TestReadingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	text, err := NewReader(ctx, "f", strings.NewReader(zipped(t, strings.Repeat("a", 100*bufferSize))), Dataset)
	require.NoError(t, err)
	cancel()
	rest, err := io.ReadAll(text)
	assert.ErrorIs(t, err, context.Canceled)
	assert.LessOrEqual(t, len(rest), bufferSize)
}

func TestASilentPipeIsNotWaitedFor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs Linux's /dev/fd")
	}
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_, err := w.WriteString(strings.Repeat("a", 4<<20)) // more than the pipe holds, so it is being read by now
		assert.NoError(t, err)
	}()
	_, err = Open(ctx, fmt.Sprint("/dev/fd/", r.Fd()), Dataset)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAPipeIsMeasuredBeforeItIsParsed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs Linux's /dev/fd")
	}
	piped := func(saved string) string {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		t.Cleanup(func() { r.Close() })
		go func() {
			defer w.Close()
			_, _ = w.WriteString(saved) // a refusal leaves the rest unread
		}()
		return fmt.Sprint("/dev/fd/", r.Fd())
	}
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&text, i)
	}
	limit := Limit{kind: "a test", bytes: int64(text.Len())}
	for _, save := range []func(string) string{strings.Clone, func(s string) string { return zipped(t, s) }} {
		got, err := ReadAll(piped(save(text.String())), limit)
		require.NoError(t, err)
		assert.Equal(t, text.String(), string(got))
		_, err = Open(t.Context(), piped(save(text.String()+"a")), limit)
		assert.ErrorContains(t, err, limit.kind)
	}
	whole := zipped(t, text.String())
	path := piped(whole[:len(whole)/2])
	_, err := Open(t.Context(), path, limit)
	assert.EqualError(t, err, readError(t.Context(), path, io.ErrUnexpectedEOF).Error())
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
		{name: "joined files", text: "{}\n\uFEFF{}", want: []string{`{}`, `{}`}, lines: []int{1, 2}},
		{name: "comments", text: "```json\n// {\n{}\n```", want: []string{`{}`}, lines: []int{3}},
		{name: "cut object", text: "\n{\"a\":1", err: "f:2:"},
		{name: "cut string", text: "{\"a\n{}", err: "f:1:"},
		{name: "cut in a string", text: `{"a":"b`, err: "f:1:"},
		{name: "broken", text: "{\n\"a\":1,}\n{}", err: "f:2:"},
		{name: "too deep", text: `{"a":` + strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6) + "}", err: "f:1:"},
		{name: "endless", text: `{"a":"` + strings.Repeat("b", largestObject), err: "f:1: … 64 MiB"},
		{name: "mark across buffers", text: strings.Repeat(" ", bufferSize-1) + "\uFEFF{}", want: []string{`{}`}, lines: []int{1}},
		{name: "cut array", text: "[{},", want: []string{`{}`}, lines: []int{1}, err: "f:1:"},
		{name: "prose", text: "\nhello there\n", err: `f:2: … "hello there"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			var lines []int
			objects := NewObjects("f", strings.NewReader(c.text))
			for objects.Next() {
				got, lines = append(got, objects.Object().Raw), append(lines, objects.Line())
			}
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.lines, lines)
			if c.err == "" {
				assert.NoError(t, objects.Err())
			} else {
				messagetest.Assert(t, objects.Err(), c.err)
			}
		})
	}
}
