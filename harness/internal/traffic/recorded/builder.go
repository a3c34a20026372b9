package recorded

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// cells is the current row of a table or of JSON lines. The first fault sticks, and values read as zero after it.
type cells interface {
	has(field) bool // it is there, and neither empty nor null
	text(field) string
	number(field) float64
	count(field) int32
	// reject stops the reading. The cause reads on from the value: "is negative".
	reject(f field, cause string)
	line() int
}

// A builder turns the rows of a file into those of a trace.
type builder struct {
	format
	options Options
	clock   clock
	sizes   blockSizes
	seen    [fields]bool // in some row

	rows    []Row
	details []detail
	ids     *bytes.Buffer
	scratch []byte

	sessions map[string]uint32 // numbers them from 1
	latest   []time.Duration   // by that number: the time of its last row so far, or -1
}

// newBuilder makes room for about so many rows. Growing them instead would hold several copies at once.
func newBuilder(options Options, rows int64) *builder {
	return &builder{
		options: options, rows: make([]Row, 0, rows), details: []detail{{}}, ids: bytes.NewBuffer([]byte{0}),
		sessions: map[string]uint32{}, latest: []time.Duration{-1},
	}
}

// use sets the format, which already has the user's columns, unless those leave something out.
func (b *builder) use(f format) error {
	if b.options.InputOnly {
		for _, unused := range []field{outputField, sessionField, parentField, delayField} {
			f.columns[unused], f.named[unused] = "", false
		}
	}
	given := time.Duration(b.options.Unit)
	f.delayUnit = cmp.Or(unitIn(f.columns[delayField]), given, f.delayUnit)
	b.format, b.clock = f, clock{unit: cmp.Or(given, unitIn(f.columns[timeField])), usual: f.unit}
	switch {
	case b.needs(outputField) && f.columns[outputField] == "":
		return errors.New("SLOBENCH_TRACE_COLUMNS names no output: add the column with the length of each reply, as in output=completion_tokens")
	case f.named[delayField] && f.columns[sessionField] == "":
		return errors.New("SLOBENCH_TRACE_COLUMNS names a delay but no session: " +
			"a delay counts from the previous reply of a session, so name that column too")
	}
	return nil
}

// needs reports whether the file must have a column.
func (b *builder) needs(f field) bool {
	return b.named[f] || f == timeField || f == inputField || f == outputField && !b.options.InputOnly
}

func (b *builder) add(in cells) {
	row := Row{Line: int32(in.line())}
	var d detail
	d.session, d.parent = b.session(in, sessionField), b.session(in, parentField)
	if b.columns[parentField] == "" {
		d.parent = d.session
	}
	row.At = b.time(in, &d)
	row.Input, row.Output = b.tokens(in, inputField), b.tokens(in, outputField)
	if b.has(in, imagesField) {
		d.images = in.count(imagesField)
	}
	if b.has(in, limitField) {
		d.limit = span(in, limitField, time.Millisecond)
		if d.limit == 0 {
			in.reject(limitField, "is a limit that no request can meet: leave the cell empty if the row has no limit of its own")
		}
	}
	if b.has(in, blocksField) {
		b.addBlocks(in, &row)
	}
	if d != (detail{}) {
		row.detail = uint32(len(b.details))
		b.details = append(slices.Grow(b.details, cap(b.rows)-len(b.rows)), d)
	}
	b.rows = append(b.rows, row)
}

func (b *builder) addBlocks(in cells, row *Row) {
	encoded, ids, err := appendIDs(b.scratch[:0], in.text(blocksField))
	if err != nil {
		in.reject(blocksField, err.Error())
	} else if ids > 0 {
		row.ids, b.scratch = uint32(b.ids.Len()), encoded // ids take less room than their text, whose limit is under 4 GiB
		b.ids.Write(append(binary.AppendUvarint(b.ids.AvailableBuffer(), uint64(len(encoded))), encoded...))
		b.sizes.add(*row, ids)
	}
}

func (b *builder) has(in cells, f field) bool {
	has := b.columns[f] != "" && in.has(f)
	b.seen[f] = b.seen[f] || has
	return has
}

// tokens reads a length. A log has none for a request that failed, which other formats mark with 0.
func (b *builder) tokens(in cells, f field) int32 {
	if (b.named[f] || !b.needs(f)) && !b.has(in, f) {
		return 0
	}
	return in.count(f)
}

// session returns the number of the session that a cell names, or 0.
func (b *builder) session(in cells, f field) uint32 {
	if !b.has(in, f) {
		return 0
	}
	name := in.text(f)
	n := b.sessions[name]
	if n == 0 {
		n = uint32(len(b.latest))
		b.sessions[strings.Clone(name)], b.latest = n, append(b.latest, -1)
	}
	return n
}

// time returns when a row arrived. One that has only a delay gets the earliest time that it could have.
func (b *builder) time(in cells, d *detail) (at time.Duration) {
	var delay time.Duration
	if d.parent != 0 && b.has(in, delayField) {
		if b.delayUnit == 0 {
			in.reject(delayField, "has no unit: "+setUnit)
		}
		delay = span(in, delayField, b.delayUnit)
		d.pause = delay + 1
	}
	switch before := b.latest[d.parent]; {
	case d.parent == 0 || in.has(timeField):
		at, b.seen[timeField] = b.clock.read(in), true
	case before < 0:
		in.reject(sessionField, "opens a session, so its row needs a time, but the row has no "+b.columns[timeField])
	case before > math.MaxInt64-delay:
		in.reject(delayField, "is too large")
	default:
		at, d.pause = before+delay, delay+1
	}
	b.latest[d.session] = at
	return at
}

func span(in cells, f field, unit time.Duration) time.Duration {
	d, ok := duration(in.number(f), unit)
	if !ok {
		in.reject(f, "is negative or too large")
	}
	return d
}

// trace checks what only the whole file can show, and returns the rows as they were read.
func (b *builder) trace() (t *Trace, err error) {
	t = &Trace{Format: b.name, Rows: b.rows, Adds: b.adds, Times: unitName(b.clock.unit), ids: b.ids.Bytes(), details: b.details}
	t.zone = b.clock.zone
	if len(t.Rows) == 0 {
		return nil, errors.New("the trace has no rows")
	}
	for f, named := range b.named {
		if named && !b.seen[f] {
			return nil, fmt.Errorf("no row has a value for %.60q, which SLOBENCH_TRACE_COLUMNS names", b.columns[f])
		}
	}
	t.BlockTokens, err = b.sizes.choose(b.block)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.columns[blocksField], err)
	}
	return t, b.clock.doubt(t.BlockTokens == mooncakeBlock || b.seen[sessionField])
}
