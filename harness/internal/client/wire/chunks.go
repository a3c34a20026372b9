package wire

import (
	"io"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// chunks undoes HTTP's chunked coding, passing on each byte as soon as it has come.
type chunks struct {
	state  chunkState
	left   int64 // bytes of this chunk's data still to come
	digits int   // of its size, so far
	extra  int   // bytes of its extension, so far
}

type chunkState uint8

const (
	inSize chunkState = iota
	inExtension
	inData
	afterData
)

const (
	maxSizeDigits = 16
	maxExtension  = 4 << 10
)

// feed passes the data in p to take. It returns [io.EOF] at the last chunk; trailers are left unread.
func (c *chunks) feed(p []byte, take func([]byte) error) error {
	for len(p) > 0 {
		if c.state == inData {
			n := min(c.left, int64(len(p)))
			c.left -= n
			if c.left == 0 {
				c.state = afterData
			}
			if err := take(p[:n]); err != nil {
				return err
			}
			p = p[n:]
			continue
		}
		if err := c.frame(p[0]); err != nil {
			return err
		}
		p = p[1:]
	}
	return nil
}

// frame consumes one byte that is not data.
func (c *chunks) frame(b byte) error {
	switch {
	case c.state == afterData && b == '\n':
		*c = chunks{}
		return nil
	case c.state == afterData:
		c.extra++
		if b == '\r' && c.extra == 1 {
			return nil
		}
	case b == '\n' && c.digits > 0:
		c.state, c.extra = inData, 0
		if c.left == 0 {
			return io.EOF
		}
		return nil
	case c.state == inExtension:
		c.extra++
		if c.extra <= maxExtension {
			return nil
		}
	case c.digits > 0 && (b == '\r' || b == ';' || b == ' ' || b == '\t'):
		c.state = inExtension
		return nil
	default:
		if i := strings.IndexByte("0123456789abcdefABCDEF", b); i >= 0 && c.digits < maxSizeDigits && c.left < 1<<59 {
			if i >= 16 {
				i -= 6
			}
			c.left, c.digits = c.left<<4|int64(i), c.digits+1
			return nil
		}
	}
	return Fail(record.Malformed, "the reply's chunked coding is broken")
}
