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

	// Start is the date and time of the first row, in the zone that the file opens with. It is zero if the times count from no date.
	Start time.Time
	// Tick is the step to which the file's times were rounded, if the rows of each step were spread over it. Otherwise it is 0.
	Tick time.Duration

	Times       string // what the file's times were read as: "dates", or a unit such as "seconds"
	BlockTokens int    // the length of the prompt block that one id stands for; 0 if no row has ids
	// Adds says that a later turn's input and images are only what it adds to its session. Otherwise they are its whole prompt.
	Adds      bool
	Classes   []string // the names that rows have, in the order of the file
	HasCached bool     // some row says that it hit the prefix cache
	Unread    []string // what could be added to SLOBENCH_TRACE_COLUMNS, such as "class=class"

	// ids holds the hash ids of each row behind their size in bytes. They mostly count
	// up by one, so each is a varint of its difference from the one before: about a byte.
	ids     []byte
	details []detail
	linked  bool           // some session has several rows
	zone    *time.Location // nil unless the file's times count from 1970
}

// A Row is one request of a trace.
type Row struct {
	At            time.Duration // since the first arrival; for a turn that has only a delay, as if replies took no time
	Input, Output int32         // tokens
	Line          int32         // in the file, from 1

	ids, detail uint32 // places in the trace's ids and details; at 0 both are empty
}

// Name names t by its format and its content. A resume knows a trace by this text, so it must not be reworded.
func (t *Trace) Name() string {
	name := fmt.Sprintf("%s trace %.8s", t.Format, t.SHA256)
	if t.HasBlocks() && (t.Format == Azure || t.Format == BurstGPT || t.Format == Simulator) { // a stored run may have left them unread
		name += " with block ids"
	}
	return name
}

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
	f, err := textfile.Open(ctx, path, textfile.Trace)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	rows := min(f.Lines+1, cmp.Or(f.Objects, f.Lines+1))
	return parseTrace(ctx, path, f.Reader, newBuilder(options, rows))
}

// ParseTrace is [ReadTrace] for the bytes of a short file. Errors call it name.
func ParseTrace(name string, r io.Reader, options Options) (*Trace, error) {
	ctx := context.Background()
	in, err := textfile.NewReader(ctx, name, r, textfile.Trace)
	if err != nil {
		return nil, err
	}
	return parseTrace(ctx, name, in, newBuilder(options, 0))
}

func parseTrace(ctx context.Context, name string, in *bufio.Reader, b *builder) (*Trace, error) {
	head, err := in.Peek(in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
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

// order sorts the rows, and links those of each of so many sessions.
func (t *Trace) order(ctx context.Context, sessions int) error {
	slices.SortStableFunc(t.Rows, func(a, b Row) int {
		if ctx.Err() != nil {
			return 0 // a sort of equal rows ends quickly
		}
		return cmp.Compare(a.At, b.At)
	})
	t.link(sessions)
	return ctx.Err()
}

// normalise orders the rows, spreads them if their times are coarse, and hashes them as they will be sent.
func (t *Trace) normalise(ctx context.Context, sessions int) error {
	if err := t.order(ctx, sessions); err != nil {
		return err
	}
	t.Tick = t.coarseTick()
	if t.Tick > 0 {
		t.spread()
		if err := t.order(ctx, sessions); err != nil {
			return err
		}
	}
	first := t.Rows[0].At
	if t.zone != nil {
		t.Start = time.Unix(0, int64(first)).In(t.zone)
	}
	hash := sha256.New()
	var buffer []byte
	write := func(numbers ...int64) {
		for _, n := range numbers {
			buffer = binary.AppendVarint(buffer, n)
		}
	}
	// Baselines are matched by the hash. So what few traces have is written only where it occurs, behind a number that is no time.
	const marksTurn, marksImages, marksBlockSize, marksAdds, marksClass, marksCached = -1, -2, -3, -4, -5, -6
	for i := range t.Rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		row := &t.Rows[i]
		row.At -= first
		d, blocks := &t.details[row.detail], t.encodedIDs(*row)
		write(int64(row.At), int64(d.limit), int64(row.Input), int64(row.Output), int64(len(blocks)))
		buffer = append(buffer, blocks...)
		if before, ok := t.Previous(i); ok {
			write(marksTurn, int64(before), int64(d.pause))
		}
		if d.images > 0 {
			write(marksImages, int64(d.images))
		}
		if class := t.Class(*row); class != "" {
			write(marksClass, int64(len(class)))
			buffer = append(buffer, class...)
		}
		if cached, ok := t.Cached(*row); ok {
			write(marksCached, int64(cached))
		}
		hash.Write(buffer)
		buffer = buffer[:0]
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

// A detail is what few traces say of a row, and a [Row] therefore has no room for.
type detail struct {
	limit time.Duration // on the TTFT
	// pause is 1 more than the delay after the reply to the turn before, or 0 for a row that is due at a time of its own.
	pause           time.Duration
	session, parent uint32 // the row continues the latest one whose session is its parent; 0 for none
	previous, next  int32  // the positions of the turns before and after it, each plus one, so that 0 is none
	images          int32
	cached          uint32 // 1 more than the tokens that hit the cache, or 0 if the row does not say
	class           uint8  // its place in the trace's classes plus one
	lacksLength     bool
}

// Blocks returns a new slice of the ids of a row's prompt blocks, nil if it has
// none. Rows whose ids start alike share that prefix. The last block may be partial.
func (t *Trace) Blocks(row Row) (ids []uint64) {
	var id uint64
	for encoded := t.encodedIDs(row); len(encoded) > 0; {
		step, n := binary.Varint(encoded)
		id += uint64(step)
		ids, encoded = append(ids, id), encoded[n:]
	}
	return ids
}

func (t *Trace) encodedIDs(row Row) []byte {
	size, n := binary.Uvarint(t.ids[row.ids:])
	return t.ids[int(row.ids)+n:][:size]
}

// TTFTLimit returns a row's own limit, or 0 if the trace sets none.
func (t *Trace) TTFTLimit(row Row) time.Duration { return t.details[row.detail].limit }

// NamesBlocks reports whether a row has ids.
func (t *Trace) NamesBlocks(row Row) bool { return row.ids != 0 }

// Images returns the number of pictures in a row's prompt.
func (t *Trace) Images(row Row) int { return int(t.details[row.detail].images) }

// Class returns the name of a row's class, which is empty if it has none.
func (t *Trace) Class(row Row) string {
	if n := t.details[row.detail].class; n > 0 {
		return t.Classes[n-1]
	}
	return ""
}

// Cached returns how many leading tokens of a row's prompt hit the prefix cache, if the row says.
// A column of zeros says nothing, since servers that do not count hits write one.
func (t *Trace) Cached(row Row) (int, bool) {
	n := t.details[row.detail].cached
	return max(0, int(n)-1), n > 0 && t.HasCached
}

// LacksLength reports whether a row has no value for one of its lengths, which is then 0.
func (t *Trace) LacksLength(row Row) bool { return t.details[row.detail].lacksLength }

// link chains the sorted rows of each session. A row is continued only once:
// where a conversation branches, the later branch is a session of its own.
func (t *Trace) link(sessions int) {
	open := make([]int32, sessions+1) // by session: its latest row plus one, until that is continued
	for i, row := range t.Rows {
		d := &t.details[row.detail]
		d.previous, d.next = 0, 0
		if before := open[d.parent]; before > 0 && d.parent != 0 {
			d.previous, t.details[t.Rows[before-1].detail].next = before, int32(i+1)
			t.linked, open[d.parent] = true, 0
		}
		open[d.session] = int32(i + 1)
	}
}

// HasSessions reports whether any row continues another.
func (t *Trace) HasSessions() bool { return t.linked }

// Previous returns the position of the turn that the row at i continues, if there is one.
func (t *Trace) Previous(i int) (int, bool) { return position(t.details[t.Rows[i].detail].previous) }

// Next returns the position of the turn that continues the row at i, if there is one.
func (t *Trace) Next(i int) (int, bool) { return position(t.details[t.Rows[i].detail].next) }

func position(link int32) (int, bool) { return int(link) - 1, link > 0 }

// Delay returns how long after the last reply of its session a later turn is due. It reports false for one that is due at its own time.
func (t *Trace) Delay(row Row) (time.Duration, bool) {
	pause := t.details[row.detail].pause
	return max(0, pause-1), pause > 0
}
