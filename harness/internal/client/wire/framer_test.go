package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// frame returns the events in a stream that comes in pieces. An error event is led by "!".
func frame(t require.TestingT, framing Framing, pieces ...string) (events []string) {
	f := framer{framing: framing}
	add := func(e Event, ok bool) {
		if ok && e.IsError {
			events = append(events, "!"+string(e.Data))
		} else if ok {
			events = append(events, string(e.Data))
		}
	}
	for _, piece := range pieces {
		buf := []byte(piece)
		for p := buf; len(p) > 0; {
			e, rest, ok, err := f.next(p)
			require.NoError(t, err)
			add(e, ok)
			p = rest
		}
		clear(buf) // as the next read would
	}
	add(f.finish())
	return events
}

// standardSSE is the standard's algorithm, applied to a whole stream.
func standardSSE(stream string) (events []string) {
	lines := regexp.MustCompile("\r\n|\n|\r").Split(strings.TrimPrefix(stream, "\uFEFF"), -1)
	var data []string
	mark := ""
	for _, line := range lines[:len(lines)-1] {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "":
			if data != nil {
				events = append(events, mark+strings.Join(data, "\n"))
			}
			data, mark = nil, ""
		case name == "data":
			data = append(data, value)
		case name == "event":
			mark = map[string]string{"error": "!"}[value]
		}
	}
	return events
}

func cutEvery(s string, n int) (pieces []string) {
	for ; len(s) > n; s = s[n:] {
		pieces = append(pieces, s[:n])
	}
	return append(pieces, s)
}

func TestFraming(t *testing.T) {
	long := strings.Repeat("x", 200<<10)
	for name, tc := range map[string]struct {
		framing Framing
		stream  string
		want    []string
	}{
		"comments are no events":           {SSE, ":\n\n: keep-alive\n\ndata: a\n: within\n\n", []string{"a"}},
		"one space is the field's":         {SSE, "data:a\n\ndata:  b \n\n", []string{"a", " b "}},
		"other fields are passed over":     {SSE, "event: message\nid: 7\nretry: 10\ndata: a\nfoo: b\n\n", []string{"a"}},
		"CRLF and CR end lines":            {SSE, "data: a\r\n\r\ndata: b\r\rdata: c\n\r\n", []string{"a", "b", "c"}},
		"data lines are joined":            {SSE, "data: a\ndata\ndata: b\n\n", []string{"a\n\nb"}},
		"a byte order mark is dropped":     {SSE, "\uFEFFdata: a\n\n\uFEFFdata: b\n\n", []string{"a"}},
		"an unfinished event is discarded": {SSE, "data: a\n\ndata: b\n", []string{"a"}},
		"a name lasts for one event":       {SSE, "event: error\ndata: a\n\ndata: b\n\n", []string{"!a", "b"}},
		"a long line is read whole":        {SSE, "data: " + long + "\n\n", []string{long}},
		"lines, the last unfinished":       {NDJSON, "{\"a\":1}\r\n\n{\"b\":\r2}", []string{`{"a":1}`, "{\"b\":\r2}"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{1, 2, 5, len(tc.stream)} {
				assert.Equal(t, tc.want, frame(t, tc.framing, cutEvery(tc.stream, size)...), "in pieces of %d", size)
			}
		})
	}
}

func TestSSEFollowsTheStandardWhereverItIsCut(t *testing.T) {
	atom := rapid.SampledFrom([]string{"data", "data: ", ":", " ", "\n", "\n\n", "\r", "\r\n", "event: error", "é", "x", "\uFEFF"})
	rapid.Check(t, func(t *rapid.T) {
		stream := strings.Join(rapid.SliceOfN(atom, 10, 80).Draw(t, "atoms"), "")
		var pieces []string
		for rest := stream; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			pieces, rest = append(pieces, rest[:n]), rest[n:]
		}
		assert.Equal(t, standardSSE(stream), frame(t, SSE, pieces...))
	})
}

func FuzzFramer(f *testing.F) {
	f.Add("data: a\r\n\r\n: b\n\nevent: error\ndata:c\rdata\r\r", uint8(0))
	f.Add("\uFEFF{\"a\":1}\n\n {} \r\n{", uint8(2))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		pieces := cutEvery(stream, int(size)+1)
		assert.Equal(t, standardSSE(stream), frame(t, SSE, pieces...))
		var lines []string
		for line := range strings.Lines(strings.TrimPrefix(stream, "\uFEFF")) {
			line = strings.TrimSpace(line)
			if line != "" {
				lines = append(lines, line)
			}
		}
		assert.Equal(t, lines, frame(t, NDJSON, pieces...))
	})
}

func dechunk(pieces ...string) (string, error) {
	var c chunks
	var out bytes.Buffer
	for _, piece := range pieces {
		if err := c.feed([]byte(piece), func(p []byte) error {
			out.Write(p)
			return nil
		}); err != nil {
			return out.String(), err
		}
	}
	return out.String(), nil
}

func TestBrokenChunksAreMalformed(t *testing.T) {
	for _, coded := range []string{"\r\n", "zz\r\n", "-1\r\n", "1\r\nab\r\n",
		"1\r\na\r\r\n", "ffffffffffffffff\r\n", "1;" + strings.Repeat("x", 2*maxExtension)} {
		_, err := dechunk(coded)
		_, isFailure := errors.AsType[*Failure](err)
		assert.True(t, isFailure && Kind(err) == record.Malformed, "%.20q gave %v", coded, err)
	}
}

// FuzzChunks holds the decoder to net/http's wherever that reads a body to its end.
func FuzzChunks(f *testing.F) {
	f.Add("5\r\nhello\r\n1A;name=value\r\n"+strings.Repeat("x", 26)+"\r\n0\r\n\r\n", uint8(0))
	f.Add(fmt.Sprintf("0b \r\n%11s\r\n0\r\nTrailer: x\r\n\r\n", "\r\n0\r\n"), uint8(3))
	f.Add("5\r\nhel", uint8(1))
	f.Fuzz(func(t *testing.T, coded string, size uint8) {
		whole, wholeErr := dechunk(coded)
		cut, cutErr := dechunk(cutEvery(coded, int(size)+1)...)
		require.Equal(t, whole, cut)
		require.Equal(t, wholeErr, cutErr)
		if want, err := io.ReadAll(httputil.NewChunkedReader(strings.NewReader(coded))); err == nil {
			assert.Equal(t, string(want), whole)
			assert.ErrorIs(t, wholeErr, io.EOF)
		}
	})
}
