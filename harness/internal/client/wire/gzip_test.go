package wire

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func gzipOf(text []byte, level int) []byte {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, level)
	w.Name = "events"
	_, _ = w.Write(text)
	_ = w.Close()
	return b.Bytes()
}

// gunzip returns the text, and how much of it had been passed on before each piece was asked for.
func gunzip(pieces iter.Seq[[]byte]) (text []byte, before []int, err error) {
	next, stop := iter.Pull(pieces)
	defer stop()
	z := gunzipper{
		next: func() ([]byte, bool) {
			before = append(before, len(text))
			return next()
		},
		take: func(p []byte) error {
			text = append(text, p...)
			return nil
		},
	}
	err = z.run()
	return text, before, err
}

func TestGzipOfEveryKindIsDecoded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := bytes.Repeat([]byte{'a'}, 1000)
	for len(text) < 5*window {
		text = fmt.Appendf(text, "data: {\"text\":\"%c%d\"}\n\n", random.IntN(2000), random.IntN(500))
	}
	for _, level := range []int{gzip.NoCompression, gzip.HuffmanOnly, gzip.BestSpeed, gzip.BestCompression} {
		members := slices.Concat(gzipOf(text[:20], level), gzipOf(nil, level), gzipOf(text[20:], level))
		for _, size := range []int{7, len(members)} {
			got, _, err := gunzip(slices.Chunk(members, size))
			require.Equal(t, io.EOF, err)
			assert.True(t, bytes.Equal(text, got), level)
		}
	}
}

func TestGzipIsPassedOnAsSoonAsItCanBeDecoded(t *testing.T) {
	const event = "data: {\"text\":\"hello\"}\n\n"
	member := gzipOf([]byte(event), gzip.BestSpeed)
	_, before, _ := gunzip(slices.Values([][]byte{member, member}))
	assert.Equal(t, []int{0, len(event), 2 * len(event)}, before, "a member for each event")

	unflushed := gzipOf(bytes.Repeat([]byte(event), 1000), gzip.HuffmanOnly)
	_, before, _ = gunzip(slices.Chunk(unflushed, len(unflushed)/2))
	assert.InDelta(t, 500*len(event), before[1], 200, "half of a block")
}

func FuzzGunzip(f *testing.F) {
	for _, level := range []int{gzip.NoCompression, gzip.HuffmanOnly, gzip.BestCompression} {
		member := gzipOf(bytes.Repeat([]byte("data: {\"text\":\"hello, world\"}\n\n"), 9), level)
		for i := range member {
			f.Add(member[:i])
			f.Add(slices.Concat(member[:i], []byte{^member[i]}, member[i+1:]))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, _, err := gunzip(slices.Chunk(data, 5))
		r, wantErr := gzip.NewReader(bytes.NewReader(data))
		var want []byte
		if wantErr == nil {
			want, wantErr = io.ReadAll(r)
		}
		if wantErr == nil {
			assert.Equal(t, []any{io.EOF, string(want)}, []any{err, string(got)})
		} else {
			assert.Equal(t, wantErr == io.EOF, err == io.EOF, "%v, %v", wantErr, err) //nolint:errorlint // neither is wrapped
		}
	})
}
