// Package textfile reads files as people save them.
//
// Whatever came (gzip, a byte order mark, UTF-16, Windows-1252, CRLF), the
// caller gets UTF-8 with LF line ends. Nothing seeks, so pipes work. [Table]
// reads delimited text on top of that. Errors name the file and, where there
// is one, the line.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const bufferSize = 64 << 10

// Open returns the text of a file as a stream.
func Open(path string) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(path, f)
	if err != nil {
		f.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{r, f}, nil
}

// ReadAll returns the text of a file, or an error if that is over limit bytes
// once decompressed and decoded.
func ReadAll(path string, limit int64) ([]byte, error) {
	r, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(text)) > limit {
		return nil, Errorf(path, 0, "holds more than the limit of %d bytes of text", limit)
	}
	return text, nil
}

// NewReader returns the text that r holds. Errors call it name.
func NewReader(name string, r io.Reader) (io.Reader, error) {
	in, head, err := peek(name, r)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, readError(name, err)
		}
		if in, head, err = peek(name, unzipped); err != nil {
			return nil, err
		}
	}
	if advice := notText(head); advice != "" {
		return nil, Errorf(name, 0, "is %s", advice)
	}
	var text io.Reader = in
	if wide := wideEncoding(head); wide != nil {
		text = transform.NewReader(in, wide.NewDecoder())
	}
	return &cleaner{name: name, in: bufio.NewReaderSize(text, bufferSize), line: 1}, nil
}

// Errorf returns an error that starts with a place: "name:line: ", or "name: " if line is 0.
func Errorf(name string, line int, format string, args ...any) error {
	if line > 0 {
		name = fmt.Sprintf("%s:%d", name, line)
	}
	return fmt.Errorf("%s: %w", name, fmt.Errorf(format, args...))
}

// peek buffers r and returns its first bytes, which stay unread.
func peek(name string, r io.Reader) (*bufio.Reader, []byte, error) {
	in := bufio.NewReaderSize(r, bufferSize)
	head, err := in.Peek(256)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, readError(name, err)
	}
	return in, head, nil
}

func readError(name string, err error) error {
	if _, named := errors.AsType[*os.PathError](err); named {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return Errorf(name, 0, "the compressed data is cut short")
	}
	return Errorf(name, 0, "%w", err)
}

// notText says what a file is and what to do with it, if it is of a well-known binary kind.
func notText(head []byte) string {
	for _, kind := range []struct{ magic, advice string }{
		{"PK\x03\x04", "a zip archive or a workbook: unpack it, or save it as CSV"},
		{"\xd0\xcf\x11\xe0", "an Excel workbook: save it as CSV"},
		{"PAR1\x15", "a Parquet file: export it as CSV or JSON lines"},
		{"\x28\xb5\x2f\xfd", "compressed with zstd: unpack it, or use gzip"},
		{"\xfd7zXZ\x00", "compressed with xz: unpack it, or use gzip"},
		{"\x1f\x8b", "compressed twice: unpack it once"},
		{"version https://git-lfs", "a Git LFS pointer: fetch the file itself with git lfs pull"},
	} {
		if bytes.HasPrefix(head, []byte(kind.magic)) {
			return kind.advice
		}
	}
	return ""
}

// wideEncoding returns the encoding of text that is not in bytes, else nil.
// Without a byte order mark, UTF-16 shows in the zero half of its ASCII characters.
func wideEncoding(head []byte) encoding.Encoding {
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	mostly := func(half int) bool { return zeros[half] > 4*zeros[1-half] && zeros[half] > len(head)/8 }
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.ExpectBOM)
	case starts("\xff\xfe"), starts("\xfe\xff"), mostly(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case mostly(0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
