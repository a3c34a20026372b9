package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

const byteOrderMark = '\uFEFF'

// Western text has its accented letters far apart. A longer run of bytes that
// are not UTF-8 is in some other code page, which cannot be told from the bytes.
const longestStrayRun = 3

// A cleaner turns CRLF and CR into LF, drops a byte order mark at the start of
// any line (joined files have several) and reads stray bytes as Windows-1252.
type cleaner struct {
	name string
	in   *bufio.Reader

	ready, scratch []byte // cleaned text not yet handed out, and its storage
	err            error

	line     int
	previous rune // 0 at the start
	strays   int
}

func (c *cleaner) Read(p []byte) (int, error) {
	for len(c.ready) == 0 {
		if c.err != nil {
			return 0, c.err
		}
		c.fill()
	}
	n := copy(p, c.ready)
	c.ready = c.ready[n:]
	return n, nil
}

func (c *cleaner) fill() {
	chunk, err := c.in.Peek(bufferSize)
	switch {
	case err == nil:
		chunk = wholeRunes(chunk)
	case errors.Is(err, io.EOF):
		c.err = io.EOF
	default:
		c.err = readError(c.name, err)
		return
	}
	_, _ = c.in.Discard(len(chunk)) // they are buffered, and stay in place until the next Peek
	if len(chunk) == 0 || c.previous == '\r' || !isClean(chunk) {
		c.rewrite(chunk)
		return
	}
	c.ready, c.strays = chunk, 0
	c.line += bytes.Count(chunk, []byte("\n"))
	c.previous, _ = utf8.DecodeLastRune(chunk)
}

func isClean(chunk []byte) bool {
	return bytes.IndexByte(chunk, '\r') < 0 && !bytes.ContainsRune(chunk, byteOrderMark) && utf8.Valid(chunk)
}

func (c *cleaner) rewrite(chunk []byte) {
	out := c.scratch[:0]
	for len(chunk) > 0 {
		r, size := utf8.DecodeRune(chunk)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(chunk[0])
			if c.strays++; c.strays > longestStrayRun {
				c.err = Errorf(c.name, c.line, "this is not text in UTF-8, UTF-16 or Windows-1252: save the file as UTF-8")
				return
			}
		} else {
			c.strays = 0
		}
		switch {
		case r == '\n' && c.previous == '\r':
		case r == '\n' || r == '\r':
			out = append(out, '\n')
			c.line++
		case r == byteOrderMark && (c.previous == 0 || c.previous == '\n' || c.previous == '\r'):
		default:
			out = utf8.AppendRune(out, r)
		}
		c.previous, chunk = r, chunk[size:]
	}
	c.ready, c.scratch = out, out
}

// wholeRunes leaves off a character that the end of the chunk cuts in two.
func wholeRunes(chunk []byte) []byte {
	for i := len(chunk) - 1; i > len(chunk)-utf8.UTFMax; i-- {
		if !utf8.FullRune(chunk[i:]) {
			return chunk[:i]
		}
	}
	return chunk
}
