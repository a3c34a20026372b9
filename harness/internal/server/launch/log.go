package launch

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// log copies a server's output to a file without its secrets, and remembers the end.
type log struct {
	input  *os.File // the end of the pipe that the server writes to
	output *os.File
	file   *os.File // nil if nothing is stored
	done   chan struct{}

	secrets plain.Secrets
	overlap int // the most that one spelling of a secret can take

	// These belong to copy until done closes.
	pending []byte // an unfinished line, which may end in half a secret
	tail    string
	err     error
}

func openLog(path string, secrets plain.Secrets) (*log, error) {
	l := &log{done: make(chan struct{})}
	for _, secret := range secrets {
		const worstEscape = len(`\u0026quot;`)
		l.overlap = max(l.overlap, worstEscape*len(secret))
		l.secrets = append(append(l.secrets, secret), strings.FieldsFunc(secret, isLineEnd)...) // lines are redacted one by one
	}
	var err error
	if path != "" {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
		if err == nil {
			l.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		}
	}
	if err == nil {
		l.output, l.input, err = os.Pipe()
	}
	if err != nil {
		_ = l.file.Close() // harmless if it is nil
		return nil, fmt.Errorf("opening the server's log: %w", err)
	}
	go l.copy()
	return l, nil
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

// copy reads to the end even if the file cannot be written, or the server would block.
func (l *log) copy() {
	defer close(l.done)
	_, _ = io.Copy(l, l.output) // close may cut it short
	l.store(l.secrets.Redact(string(l.pending)))
}

func (l *log) Write(chunk []byte) (int, error) {
	const longestLine = 64 << 10
	l.pending = append(l.pending, chunk...)
	if end := bytes.LastIndexAny(l.pending, "\r\n") + 1; end > 0 {
		l.store(l.secrets.Redact(string(l.pending[:end])))
		l.pending = slices.Delete(l.pending, 0, end)
	}
	if len(l.pending) > longestLine+l.overlap {
		text := l.secrets.Redact(string(l.pending))
		cut := max(0, len(text)-l.overlap)
		l.store(text[:cut])
		l.pending = []byte(text[cut:])
	}
	return len(chunk), nil
}

func (l *log) store(text string) {
	const tailBytes = 16 << 10
	l.tail += text
	l.tail = l.tail[max(0, len(l.tail)-tailBytes):]
	if l.file != nil && l.err == nil {
		_, l.err = l.file.WriteString(text)
	}
}

// close stores what is left, once the server is gone.
func (l *log) close() error {
	_ = l.input.Close() // nothing was written through it here
	select {
	case <-l.done:
	case <-time.After(500 * time.Millisecond): // a process that left the group holds the pipe open
	}
	_ = l.output.Close()
	<-l.done
	if l.file == nil {
		return nil
	}
	if err := cmp.Or(l.err, l.file.Close()); err != nil {
		return fmt.Errorf("writing the server's log: %w", err)
	}
	return nil
}

// ending returns the last lines, worded to follow an error. Call it after close.
func (l *log) ending() string {
	const mostLines, widest = 20, 300
	lines := strings.FieldsFunc(l.tail, isLineEnd)
	if len(lines) == 0 {
		return "; it printed nothing"
	}
	text := "; its output ends:"
	if l.file != nil {
		text = "; its log, " + plain.Line(l.file.Name()) + ", ends:"
	}
	for _, line := range lines[max(0, len(lines)-mostLines):] {
		text += "\n  " + plain.Clip(plain.Line(colours.ReplaceAllString(line, "")), widest)
	}
	return text
}

var colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)
