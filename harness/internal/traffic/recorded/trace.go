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
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A Trace is recorded arrivals. It is safe for concurrent reading.
type Trace struct {
	Format string
	// Rows holds at least one row, in order of time from 0; ties keep the file's order.
	// Rows with no tokens are kept, for the caller to count.
	Rows []Row
	// SHA256 is the hash, in hex, of all that the rows say. Line numbers and the names of sessions are not part of it.
	SHA256 string

	Times       string // what the file's times were read as: "dates", or a unit such as "seconds"
	BlockTokens int    // the length of the prompt block that one id stands for; 0 if no row has ids
	// Adds says that a later turn's input and images are only what it adds to its session. Otherwise they are its whole prompt.
	Adds bool

	details detailStore
	links   []link // by row; nil unless some session has several
}

// A Row is one request of a trace.
type Row struct {
	At            time.Duration // since the first arrival; for a turn that has only a delay, as if replies took no time
	TTFTLimit     time.Duration // 0 if the trace sets none
	Input, Output int32         // tokens
	Line          int32         // in the file, from 1

	detail uint32 // a place in the trace's detailStore; 0 for none
}

// Blocks returns a new slice of the ids of a row's prompt blocks, nil if it has
// none. Rows whose ids start alike share that prefix. The last block may be partial.
func (t *Trace) Blocks(row Row) (ids []uint64) {
	var id uint64
	for encoded, _ := t.details.at(row.detail); len(encoded) > 0; {
		step, n := binary.Varint(encoded)
		id += uint64(step)
		ids, encoded = append(ids, id), encoded[n:]
	}
	return ids
}

// NamesBlocks reports whether a row has ids.
func (t *Trace) NamesBlocks(row Row) bool {
	encoded, _ := t.details.at(row.detail)
	return len(encoded) > 0
}

// Images returns the number of pictures in a row's prompt.
func (t *Trace) Images(row Row) int {
	_, d := t.details.at(row.detail)
	return int(d.images)
}

// Name names t by its format and its content.
func (t *Trace) Name() string { return fmt.Sprintf("%s trace %.8s", t.Format, t.SHA256) }

// HasBlocks reports whether any row names its blocks, and so may share a prefix.
func (t *Trace) HasBlocks() bool { return t.BlockTokens > 0 }

// Options say what a file cannot say of itself. The zero value reads the known formats.
type Options struct {
	Columns Columns
	Unit    Unit
	// InputOnly is for a route that generates nothing. Rows then have no output and no session.
	InputOnly bool
}

// ReadTrace reads a trace of a known format, or a log whose columns are named. It gives up soon after ctx ends.
func ReadTrace(ctx context.Context, path string, options Options) (*Trace, error) {
	f, err := textfile.OpenContext(ctx, path, textfile.Trace)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return parseTrace(ctx, path, f.Reader, options)
}

// ParseTrace is [ReadTrace] for the bytes of a short file. Errors call it name.
func ParseTrace(name string, r io.Reader, options Options) (*Trace, error) {
	ctx := context.Background()
	in, err := textfile.NewReader(ctx, name, r, textfile.Trace)
	if err != nil {
		return nil, err
	}
	return parseTrace(ctx, name, in, options)
}

func parseTrace(ctx context.Context, name string, in *bufio.Reader, options Options) (*Trace, error) {
	head, err := in.Peek(in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	b := newBuilder(options)
	switch {
	case len(bytes.TrimSpace(head)) == 0:
		err = textfile.Errorf(name, 0, "the file is empty")
	case isJSON(head):
		err = readObjects(name, in, b)
	default:
		err = readTable(name, in, b)
	}
	if err != nil {
		return nil, err
	}
	t, err := b.trace()
	if err != nil {
		return nil, textfile.Errorf(name, 0, "%w", err)
	}
	if err := t.normalise(ctx, len(b.sessions)); err != nil {
		return nil, textfile.Errorf(name, 0, "reading was interrupted: %w", err)
	}
	return t, nil
}

// isJSON reports whether the first thing past any comment lines opens an object or an array of them.
func isJSON(head []byte) bool {
	for line := range bytes.Lines(head) {
		line = bytes.TrimLeft(line, "[ \t\n")
		if len(line) > 0 && !bytes.ContainsAny(line[:1], "#/`") {
			return line[0] == '{' || line[0] == ']'
		}
	}
	return false
}

// normalise sorts the rows, links those of each of so many sessions, and hashes them.
func (t *Trace) normalise(ctx context.Context, sessions int) error {
	slices.SortStableFunc(t.Rows, func(a, b Row) int {
		if ctx.Err() != nil {
			return 0 // a sort of equal rows ends quickly
		}
		return cmp.Compare(a.At, b.At)
	})
	t.link(sessions)
	first := t.Rows[0].At
	hash := sha256.New()
	var buffer []byte
	write := func(numbers ...int64) {
		for _, n := range numbers {
			buffer = binary.AppendVarint(buffer, n)
		}
	}
	// Baselines are matched by the hash. So what few traces have is written only where it occurs, behind a number that is no time.
	const marksTurn, marksImages, marksBlockSize, marksAdds = -1, -2, -3, -4
	for i := range t.Rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		row := &t.Rows[i]
		row.At -= first
		blocks, d := t.details.at(row.detail)
		write(int64(row.At), int64(row.TTFTLimit), int64(row.Input), int64(row.Output), int64(len(blocks)))
		buffer = append(buffer, blocks...)
		if before, ok := t.Previous(i); ok {
			write(marksTurn, int64(before), int64(d.pause()))
		}
		if d.images > 0 {
			write(marksImages, int64(d.images))
		}
		if len(buffer) >= 4096 {
			hash.Write(buffer)
			buffer = buffer[:0]
		}
	}
	if t.HasBlocks() && t.BlockTokens != mooncakeBlock {
		write(marksBlockSize, int64(t.BlockTokens))
	}
	if t.HasSessions() && t.Adds {
		write(marksAdds)
	}
	hash.Write(buffer)
	t.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return nil
}
