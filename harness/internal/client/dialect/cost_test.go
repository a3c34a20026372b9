package dialect

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
)

// tape is a connection that plays a reply of some tokens, one to a read.
type tape struct {
	net.Conn
	reads [][]byte
	left  int // repeats of the second read
}

func (t *tape) Write(p []byte) (int, error) { return len(p), nil }

func (t *tape) Read(p []byte) (int, error) {
	if len(t.reads) == 0 {
		return 0, io.EOF
	}
	n := copy(p, t.reads[0])
	if len(t.reads) == 2 && t.left > 1 {
		t.left--
	} else {
		t.reads = t.reads[1:]
	}
	return n, nil
}

// player returns a function that takes a reply of n tokens through everything but the socket.
func player(tb testing.TB) func(n int) {
	o := served(tb, &mock{}, Options{})
	network, next := o.Dial, net.Conn(nil)
	o.Dial = func(ctx context.Context, kind, addr string) (net.Conn, error) {
		if next != nil {
			return next, nil
		}
		return network(ctx, kind, addr)
	}
	c := open(tb, o)
	chunk := func(text string) []byte { return fmt.Appendf(nil, "%x\r\n%s\r\n", len(text), text) }
	token := sse(`{"id":"cmpl-0GDWqaMzTesVPVEcFhKiTJ13HEeVzRGh","object":"text_completion","created":1798176290,"model":"tiny",` +
		`"choices":[{"index":0,"text":" good","logprobs":null,"finish_reason":null,"stop_reason":null,"token_ids":[695]}],"usage":null}`)
	return func(n int) {
		unused, _ := net.Pipe()
		next = &tape{Conn: unused, left: n, reads: [][]byte{
			[]byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"), chunk(token),
			bytes.Join([][]byte{chunk(sse(finish("length"), usage(20, n), done)), chunk("")}, nil),
		}}
		r := send(tb, c, synthetic(1, 20, n))
		requireOK(tb, r)
		assert.Equal(tb, n, r.Events)
	}
}

func TestATokenAllocatesNothing(t *testing.T) {
	play := player(t)
	const tokens = 5000
	assert.Less(t, testing.AllocsPerRun(2, func() { play(tokens) }), tokens/10.0)
}

func BenchmarkToken(b *testing.B) {
	play := player(b)
	b.ReportAllocs()
	b.ResetTimer()
	for left := b.N; left > 0; left -= 100_000 {
		play(min(left, 100_000))
	}
}

func BenchmarkPrepare(b *testing.B) {
	c := open(b, served(b, &mock{}, Options{}))
	b.ReportAllocs()
	for b.Loop() {
		c.Prepare(synthetic(1, 2048, 128), "id", false).Close()
	}
}
