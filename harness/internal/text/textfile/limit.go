package textfile

import (
	"bytes"
	"context"
	"io"
)

// A Limit bounds the text of a kind of file, once unpacked. Small
// entries take far more memory than their text, so they are counted too.
type Limit struct {
	kind  string
	bytes int64
	// 0 is no limit. Objects are counted by their opening braces, also those inside strings.
	lines, objects int64
}

// The limits, which docs/importing.md states.
var (
	Dataset   = Limit{kind: "a dataset", bytes: 1 << 30, objects: 10e6}
	Trace     = Limit{kind: "a trace", bytes: 1536 << 20, lines: 32e6, objects: 32e6}
	Surface   = Limit{kind: "a surface", bytes: 1 << 30, objects: 10e6}
	Import    = Limit{kind: "another tool's results", bytes: 512 << 20, objects: 5e6}
	Run       = Limit{kind: "a run.json", bytes: 256 << 20, objects: 2e6}
	Benchmark = Limit{kind: "a benchmark file", bytes: 256 << 20, lines: 2e6}
	Prompt    = Limit{kind: "a prompt file", bytes: 64 << 20}
	Model     = Limit{kind: "a fitted model", bytes: 1 << 20}
	Plan      = Limit{kind: "a plan or workload file", bytes: 1 << 20}
)

// A meter reads a file's unpacked bytes until they pass its limit or ctx ends. It names the file in errors.
type meter struct {
	ctx   context.Context
	name  string
	in    io.Reader
	limit Limit

	bytes, lines, objects int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.in.Read(p)
	count := func(text string) int64 { return int64(bytes.Count(p[:n], []byte(text))) }
	m.bytes += int64(n)
	m.lines += max(count("\n"), count("\r"))
	m.objects += count("{")
	const over = "holds more than %d %s, the limit for %s"
	switch l := m.limit; {
	case m.bytes > l.bytes:
		return 0, Errorf(m.name, 0, over, l.bytes>>20, "MiB of text", l.kind)
	case l.lines > 0 && m.lines > l.lines:
		return 0, Errorf(m.name, 0, over, l.lines/1e6, "million lines", l.kind)
	case l.objects > 0 && m.objects > l.objects:
		return 0, Errorf(m.name, 0, over, l.objects/1e6, "million JSON objects", l.kind)
	}
	return n, readError(m.ctx, m.name, err)
}
