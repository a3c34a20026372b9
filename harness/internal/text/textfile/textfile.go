// Package textfile reads files as people save them.
//
// It unpacks gzip, honours a byte order mark and ends every line with LF. It
// guesses no encoding: bytes that are not UTF-8 pass unchanged, and [Check]
// refuses them where they matter. Each kind of file has a [Limit], and pipes work.
// [Table] reads delimited text on top of that. Errors name the file and, where there is one, the line.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bufferSize = 64 << 10

// A File is the text of an open file.
type File struct {
	*bufio.Reader
	io.Closer
	Lines, Objects int64 // about how many it has
}

// Open returns the text of a file as a stream, which fails once ctx has ended.
// A file over its limit is refused here, before any of it is parsed.
func Open(ctx context.Context, path string, limit Limit) (*File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { f.Close() }) // ends the wait on a silent pipe
	text, err := measure(ctx, path, f, limit)
	if err != nil {
		f.Close()
	}
	return text, err
}

// measure reads f to its end, and returns its text from the start if that is within the limit.
// That is far quicker than parsing it, and takes no memory unless f is a pipe, which cannot be read twice.
func measure(ctx context.Context, name string, f *os.File, limit Limit) (*File, error) {
	var held pages
	first, again := io.TeeReader(io.LimitReader(f, 2*limit.bytes), &held), io.Reader(&held) // gzip can be larger than its text
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		first, again = f, io.NewSectionReader(f, 0, math.MaxInt64)
	}
	unpacked, err := unpack(ctx, name, first, limit)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, unpacked); err != nil {
		return nil, err
	}
	text, err := NewReader(ctx, name, again, limit)
	return &File{text, f, unpacked.lines, unpacked.objects}, err
}

// pages hold what is written, and let it go as it is read. One growing buffer would take twice the memory of its text.
type pages struct{ net.Buffers }

func (p *pages) Write(text []byte) (int, error) {
	p.Buffers = append(p.Buffers, bytes.Clone(text))
	return len(text), nil
}

// ReadAll returns the text of a file.
func ReadAll(path string, limit Limit) ([]byte, error) {
	f, err := Open(context.Background(), path, limit)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// NewReader returns the text that r holds. Errors call it name.
func NewReader(ctx context.Context, name string, r io.Reader, limit Limit) (*bufio.Reader, error) {
	unpacked, err := unpack(ctx, name, r, limit)
	if err != nil {
		return nil, err
	}
	decoded := transform.NewReader(unpacked, unicode.BOMOverride(transform.Nop))
	text := bufio.NewReaderSize(&lineReader{in: decoded}, bufferSize)
	head, _ := text.Peek(32) // the decoder repeats an error at the next read
	if advice := notText(head); advice != "" {
		return nil, Errorf(name, 0, "is %s", advice)
	}
	return text, nil
}

func unpack(ctx context.Context, name string, r io.Reader, limit Limit) (*meter, error) {
	saved := bufio.NewReaderSize(r, bufferSize)
	m := &meter{ctx: ctx, name: name, in: saved, limit: limit}
	magic, err := saved.Peek(len(gzipMagic))
	if string(magic) == gzipMagic {
		m.in, err = gzip.NewReader(saved)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, readError(ctx, name, err)
	}
	return m, nil
}

// A lineReader turns CRLF and CR into LF.
type lineReader struct {
	in      io.Reader
	afterCR bool
}

func (r *lineReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if !r.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, b := range p[:n] {
		if b == '\r' {
			kept = append(kept, '\n')
		} else if b != '\n' || !r.afterCR {
			kept = append(kept, b)
		}
		r.afterCR = b == '\r'
	}
	return len(kept), err
}

const notUTF8 = "not UTF-8 text: convert the file with iconv -f ENCODING -t UTF-8, " +
	"where ENCODING is the one that it was saved in, such as WINDOWS-1252 or UTF-16LE"

// Check refuses text that is not UTF-8 or holds a NUL. The text starts on the given line of a file.
func Check[T string | []byte](name string, line int, text T) error {
	for part := range strings.Lines(string(text)) {
		if !utf8.ValidString(part) || strings.Contains(part, "\x00") {
			return Errorf(name, line, notUTF8)
		}
		line++
	}
	return nil
}

// Errorf returns an error that starts with a place: "name:line: ", or "name: " if line is 0.
func Errorf(name string, line int, format string, args ...any) error {
	if line > 0 {
		name = fmt.Sprintf("%s:%d", name, line)
	}
	return fmt.Errorf("%s: %w", name, fmt.Errorf(format, args...))
}

func readError(ctx context.Context, name string, err error) error {
	if ctx.Err() != nil {
		return Errorf(name, 0, "reading was interrupted: %w", ctx.Err())
	}
	if _, named := errors.AsType[*os.PathError](err); named || err == nil || errors.Is(err, io.EOF) {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return Errorf(name, 0, "the compressed data is cut short")
	}
	return Errorf(name, 0, "%w", err)
}

const gzipMagic = "\x1f\x8b"

// notText says what a file is and what to do with it, if its first bytes show that it is no text.
func notText(head []byte) string {
	for _, kind := range []struct{ magic, advice string }{
		{"PK\x03\x04", "a zip archive or a workbook: unpack it, or save it as CSV"},
		{"\xd0\xcf\x11\xe0", "an Excel workbook: save it as CSV"},
		{"PAR1\x15", "a Parquet file: export it as CSV or JSON lines"},
		{"\x28\xb5\x2f\xfd", "compressed with zstd: unpack it, or use gzip"},
		{"\xfd7zXZ\x00", "compressed with xz: unpack it, or use gzip"},
		{gzipMagic, "compressed twice: unpack it once"},
		{"version https://git-lfs", "a Git LFS pointer: fetch the file itself with git lfs pull"},
	} {
		if bytes.HasPrefix(head, []byte(kind.magic)) {
			return kind.advice
		}
	}
	if bytes.IndexByte(head[:min(len(head), 2)], 0) >= 0 {
		return notUTF8
	}
	return ""
}
