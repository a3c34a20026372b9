// Package recorded reads users' own traffic: traces, which say when requests of
// what lengths arrived, and datasets, which hold real prompts.
//
// Formats are recognised from content, never from a file's name. What is read
// is normalised, so that the same traffic gives the same hash however it was saved.
package recorded

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/text/textfile"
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
func (t *Trace) Blocks(row Row) (ids []uint64) {
	var id uint64
	for encoded := t.blocks.at(row.blocks); len(encoded) > 0; {
		step, n := binary.Varint(encoded)
		id += uint64(step)
		ids, encoded = append(ids, id), encoded[n:]
	}
	return ids
}

// Name names t by its format and its content.
func (t *Trace) Name() string { return fmt.Sprintf("%s trace %.8s", t.Format, t.SHA256) }

// HasBlocks reports whether any row names its blocks, and so may share a prefix.
func (t *Trace) HasBlocks() bool { return len(t.blocks.pages) > 0 }

// ReadTrace reads a Mooncake, Azure, BurstGPT or simulator trace. It gives up soon after ctx ends.
func ReadTrace(ctx context.Context, path string) (*Trace, error) {
	f, err := textfile.OpenContext(ctx, path, textfile.Trace)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return parseTrace(ctx, path, f.Reader)
}

// ParseTrace is [ReadTrace] for the bytes of a short file. Errors call it name.
func ParseTrace(name string, r io.Reader) (*Trace, error) {
	ctx := context.Background()
	in, err := textfile.NewReader(ctx, name, r, textfile.Trace)
	if err != nil {
		return nil, err
	}
	return parseTrace(ctx, name, in)
}

func parseTrace(ctx context.Context, name string, in *bufio.Reader) (*Trace, error) {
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
	if err := t.normalise(ctx); err != nil {
		return nil, textfile.Errorf(name, 0, "reading was interrupted: %w", err)
	}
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

func (t *Trace) normalise(ctx context.Context) error {
	slices.SortStableFunc(t.Rows, func(a, b Row) int {
		if ctx.Err() != nil {
			return 0 // a sort of equal rows ends quickly
		}
		return cmp.Compare(a.At, b.At)
	})
	first := t.Rows[0].At
	hash := sha256.New()
	var fields []byte
	for i := range t.Rows {
		if err := ctx.Err(); err != nil {
			return err
		}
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
	return nil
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
