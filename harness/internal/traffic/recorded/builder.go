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
	"unicode/utf8"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// cells is the current row of a table or of JSON lines. The first fault sticks, and values read as zero after it.
type cells interface {
	present(field) bool // it is there, though perhaps with no value
	text(field) string
	number(field) float64
	count(field) int32
	// reject stops the reading. The cause reads on from the value: "is negative".
	reject(f field, cause string)
	line() int
}

// noValue holds what databases, data frames, spreadsheets and web servers write in place of a value.
var noValue = []string{"", "null", "none", "nil", "nan", "nat", "na", "n/a", "#n/a", "<na>", "<nil>", "(null)", "undefined", `\N`, "-"}

func hasValue(in cells, f field) bool {
	text := in.text(f)
	if text != "" && '0' <= text[0] && text[0] <= '9' || f == classField && text == "NA" { // as a class, it is a region
		return true
	}
	return !slices.ContainsFunc(noValue, func(word string) bool { return len(word) == len(text) && strings.EqualFold(word, text) })
}

// A builder turns the rows of a file into those of a trace.
type builder struct {
	format
	options Options
	clock   clock
	sizes   blockSizes
	seen    [fields]bool // in some row

	rows       []Row
	details    []detail
	ids        *bytes.Buffer
	scratch    []byte
	classes    []string
	unread     []string
	mostCached int32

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
		for _, unused := range []field{outputField, sessionField, parentField, delayField, cachedField} {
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

// noteUnread records the columns of a user's own log that look like fields, but are not read because they were not named.
func (b *builder) noteUnread(has func(column string) bool) {
	for f, names := range spellings {
		if i := slices.IndexFunc(names, has); i >= 0 && b.name == Log && b.options.Columns.names[f] == "" {
			b.unread = append(b.unread, fieldNames[f]+"="+names[i])
		}
	}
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
	row.Input, row.Output = b.tokens(in, inputField, &d), b.tokens(in, outputField, &d)
	if b.has(in, classField) {
		d.class = b.class(in)
	}
	if b.has(in, cachedField) {
		d.cached = uint32(b.cached(in, row, b.adds && d.parent != 0)) + 1
	}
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
	present := b.columns[f] != "" && in.present(f)
	has := present && hasValue(in, f)
	b.seen[f] = b.seen[f] || has || present && f > outputField // any row may do without the optional ones, so all may
	return has
}

// tokens reads a length. A log has none for a request that failed, which other formats mark with 0.
func (b *builder) tokens(in cells, f field, d *detail) int32 {
	if (b.named[f] || !b.needs(f)) && !b.has(in, f) {
		d.lacksLength = d.lacksLength || b.needs(f)
		return 0
	}
	return in.count(f)
}

// A class has a verdict and a row in every table, so there cannot be many.
const (
	mostClasses      = 32
	longestClassName = 100
)

// CheckClassName refuses what cannot name a class, in a trace or in a workload. The error reads on from the name.
func CheckClassName(name string) error {
	if name == "" || utf8.RuneCountInString(name) > longestClassName || plain.Line(name) != name || name[0] == '{' {
		return fmt.Errorf("is not the name of a class, which is one line of at most %d characters", longestClassName)
	}
	return nil
}

// class returns the number of a row's class, from 1.
func (b *builder) class(in cells) uint8 {
	name := in.text(classField)
	switch i := slices.Index(b.classes, name); {
	case i >= 0:
		return uint8(i + 1)
	case !utf8.ValidString(name):
		in.reject(classField, "is not UTF-8: convert the file, as with iconv -f WINDOWS-1252 -t UTF-8")
	case CheckClassName(name) != nil:
		in.reject(classField, CheckClassName(name).Error()+orLeaveOut(classField))
	case len(b.classes) == mostClasses:
		in.reject(classField, fmt.Sprintf("is one more than the %d classes that a trace may have: group them into fewer%s",
			mostClasses, orLeaveOut(classField)))
	default:
		b.classes = append(b.classes, strings.Clone(name))
	}
	return uint8(len(b.classes))
}

// cached reads how many of a prompt's tokens hit the cache. The row's input may be only what it adds to the prompt.
func (b *builder) cached(in cells, row Row, adds bool) int32 {
	if !strings.ContainsAny(in.text(cachedField)[:1], "0123456789") {
		in.reject(cachedField, notCachedTokens+orLeaveOut(cachedField))
	}
	if n := in.number(cachedField); n != math.Trunc(n) {
		in.reject(cachedField, notCachedTokens+orLeaveOut(cachedField))
	}
	n := in.count(cachedField)
	if n > row.Input && row.Input > 0 && !adds {
		in.reject(cachedField, fmt.Sprintf("is more than the row's %d input tokens, which must include the cached ones%s",
			row.Input, orLeaveOut(cachedField)))
	}
	b.mostCached = max(b.mostCached, n)
	return n
}

const notCachedTokens = "is not a number of cached tokens"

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
	if b.has(in, delayField) && d.parent != 0 {
		if b.delayUnit == 0 {
			in.reject(delayField, "has no unit: "+setUnit)
		}
		delay = span(in, delayField, b.delayUnit)
		d.pause = delay + 1
	}
	switch before := b.latest[d.parent]; {
	case d.parent == 0 || hasValue(in, timeField):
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
	t.zone, t.Classes, t.HasCached, t.Unread = b.clock.zone, b.classes, b.mostCached > 0, b.unread
	if len(t.Rows) == 0 {
		return nil, errors.New("the trace has no rows")
	}
	for f, named := range b.named {
		if named && !b.seen[f] {
			return nil, fmt.Errorf("no row has a value for %.60q, which SLOBENCH_TRACE_COLUMNS names", b.columns[f])
		}
	}
	if b.mostCached == 1 {
		return nil, fmt.Errorf("%s holds only 0 and 1, so it %s%s", b.columns[cachedField], notCachedTokens, orLeaveOut(cachedField))
	}
	t.BlockTokens, err = b.sizes.choose(b.block)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.columns[blocksField], err)
	}
	return t, b.clock.doubt(t.BlockTokens == mooncakeBlock || len(b.sessions) > 0)
}
