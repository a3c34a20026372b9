// Package traffic reads users' own traffic: traces, which say when requests of
// what lengths arrived, and datasets, which hold real prompts.
//
// Formats are recognised from content, never from a file's name. What is read
// is normalised, so that the same traffic gives the same hash however it was saved.
package traffic

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/textfile"
)

// The values of [Trace.Format].
const (
	Mooncake  = "mooncake"
	Azure     = "azure"
	BurstGPT  = "burstgpt"
	Simulator = "simulator"
)

// BlockTokens is the length of the prompt block that one Mooncake hash id stands for.
const BlockTokens = 512

// A Trace is recorded arrivals. It is safe for concurrent reading.
type Trace struct {
	Format string
	// Rows holds at least one row, in order of time from 0; ties keep the file's order.
	// Rows with no tokens are kept, for the caller to count.
	Rows []Row
	// SHA256 is the hash, in hex, of the rows and their blocks. Line numbers are not part of it.
	SHA256 string

	blocks blockStore
}

// A Row is one request of a trace.
type Row struct {
	At            time.Duration // since the first arrival
	TTFTLimit     time.Duration // 0 if the trace sets none
	Input, Output int32         // tokens
	Line          int32         // in the file, from 1

	blocks uint32 // a place in the trace's blockStore; 0 for none
}

// Blocks returns a new slice of the ids of a row's prompt blocks, nil if it has
// none. Rows whose ids start alike share that prefix. The last block may be partial.
func (t *Trace) Blocks(row Row) []uint64 { return decodeBlocks(t.blocks.at(row.blocks)) }

// HasBlocks reports whether any row names its blocks, and so may share a prefix.
func (t *Trace) HasBlocks() bool { return len(t.blocks.pages) > 0 }

// ReadTrace reads a Mooncake, Azure, BurstGPT or simulator trace.
func ReadTrace(path string) (*Trace, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ParseTrace(path, f)
}

// ParseTrace is [ReadTrace] for the bytes of a file. Errors call it name.
func ParseTrace(name string, r io.Reader) (*Trace, error) {
	text, err := textfile.NewReader(name, r)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReaderSize(text, 64<<10)
	head, err := in.Peek(in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	t, rows := new(Trace), new(rowPages)
	switch {
	case len(bytes.TrimSpace(head)) == 0:
		err = textfile.Errorf(name, 0, "the file is empty")
	case isJSON(head):
		t.Format, err = Mooncake, readMooncake(name, in, rows, &t.blocks)
	default:
		t.Format, err = readTable(name, in, rows)
	}
	if err != nil {
		return nil, err
	}
	if t.Rows = slices.Concat(*rows...); len(t.Rows) == 0 {
		return nil, textfile.Errorf(name, 0, "the trace has no rows")
	}
	t.normalise()
	return t, nil
}

// isJSON reports whether the first thing past any comment lines opens an object or an array of them.
func isJSON(head []byte) bool {
	for line := range bytes.Lines(head) {
		if line = bytes.TrimLeft(line, "[ \t\n"); len(line) > 0 && !bytes.ContainsAny(line[:1], "#/`") {
			return line[0] == '{' || line[0] == ']'
		}
	}
	return false
}

func (t *Trace) normalise() {
	slices.SortStableFunc(t.Rows, func(a, b Row) int { return cmp.Compare(a.At, b.At) })
	first := t.Rows[0].At
	hash := sha256.New()
	var fields []byte
	for i := range t.Rows {
		row := &t.Rows[i]
		row.At -= first
		blocks := t.blocks.at(row.blocks)
		fields = fields[:0]
		for _, field := range [...]int64{int64(row.At), int64(row.TTFTLimit), int64(row.Input), int64(row.Output), int64(len(blocks))} {
			fields = binary.AppendVarint(fields, field)
		}
		fields = append(fields, blocks...)
		hash.Write(fields)
	}
	t.SHA256 = hex.EncodeToString(hash.Sum(nil))
}

// rowPages collects rows in pages. Growing one slice instead would hold several copies at once.
type rowPages [][]Row

func (p *rowPages) add(row Row) {
	const pageRows = 4096
	if n := len(*p); n == 0 || len((*p)[n-1]) == pageRows {
		*p = append(*p, make([]Row, 0, pageRows))
	}
	last := &(*p)[len(*p)-1]
	*last = append(*last, row)
}

// duration converts a number of units, and reports whether it is neither negative nor too large.
// The whole part is converted exactly, so that times since 1970 keep their spacing.
func duration(value float64, unit time.Duration) (time.Duration, bool) {
	if !(value >= 0 && value < float64(math.MaxInt64/unit)) {
		return 0, false
	}
	whole, fraction := math.Modf(value)
	return time.Duration(whole)*unit + time.Duration(math.Round(fraction*float64(unit))), true
}
