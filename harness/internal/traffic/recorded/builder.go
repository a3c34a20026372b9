package recorded

import (
	"cmp"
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

	rows    rowPages
	details detailStore
	ids     []uint64 // scratch

	sessions map[string]uint32 // numbers them from 1
	latest   []time.Duration   // by that number: the time of its last row so far, or -1
}

func newBuilder(options Options) *builder {
	return &builder{options: options, ids: make([]uint64, mostBlocks), sessions: map[string]uint32{}, latest: []time.Duration{-1}}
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
		row.TTFTLimit = span(in, limitField, time.Millisecond)
		if row.TTFTLimit == 0 {
			in.reject(limitField, "is a limit that no request can meet: leave the cell empty if the row has no limit of its own")
		}
	}
	ids := b.ids[:0]
	var err error
	if b.has(in, blocksField) {
		ids, err = appendIDs(ids, in.text(blocksField))
		b.sizes.add(row, len(ids))
	}
	if err != nil {
		in.reject(blocksField, err.Error())
	}
	row.detail, err = b.details.add(ids, d)
	if err != nil {
		in.reject(inputField, err.Error())
	}
	b.rows.add(row)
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
	if d.parent != 0 && b.has(in, delayField) {
		if b.delayUnit == 0 {
			in.reject(delayField, "has no unit: "+setUnit)
		}
		d.follows, d.delay = true, span(in, delayField, b.delayUnit)
	}
	switch before := b.latest[d.parent]; {
	case d.parent == 0 || in.has(timeField):
		at, b.seen[timeField] = b.clock.read(in), true
	case before < 0:
		in.reject(sessionField, "opens a session, so its row needs a time, but the row has no "+b.columns[timeField])
	case before > math.MaxInt64-d.delay:
		in.reject(delayField, "is too large")
	default:
		at, d.follows = before+d.delay, true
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
	t = &Trace{Format: b.name, Rows: b.rows.join(), Adds: b.adds, Times: unitName(b.clock.unit), details: b.details}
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

// join returns the rows, and lets go of the pages.
func (p *rowPages) join() []Row {
	rows := slices.Concat(*p...)
	*p = nil
	return rows
}
