package textfile

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The header must be among this many lines at the top.
const headerSearch = 100

const largestRow = 8 << 20

// ErrNoHeader is returned, wrapped, for a text in which no line is the wanted header.
var ErrNoHeader = errors.New("no header found")

// A Header is the names of a table's columns, as written.
type Header []string

// Index returns the place of a column, or -1. Only letters and digits are
// compared, in any case: "Context tokens" is "ContextTokens".
func (h Header) Index(name string) int {
	key := columnKey(name)
	return slices.IndexFunc(h, func(column string) bool { return columnKey(column) == key })
}

func columnKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// A Table streams the rows of text delimited by commas, semicolons or tabs.
// It skips whatever is above the header, blank rows, code fences and repeats of the header.
//
// The first error sticks: after it, cells read as zero and Next returns false.
// Use no value before [Table.Err] has returned nil, because only the whole
// table can show what "1.250" meant.
type Table struct {
	Header Header
	// OnText, if set, is told of each row with under half of the columns, such
	// as a log line, and the row is skipped. Otherwise such a row is an error.
	OnText func(line int, text string)

	name  string
	rows  *csv.Reader
	room  *io.LimitedReader // what rows may still read for the current row
	above int               // lines up to and including the header
	width int               // columns, less empty ones at the end
	row   []string
	line  int
	err   error
	marks decimalMarks
}

// NewTable reads text from [Open] or [NewReader] up to the first line that
// isHeader accepts. Errors call it name.
func NewTable(name string, text io.Reader, isHeader func(Header) bool) (*Table, error) {
	in := bufio.NewReaderSize(text, bufferSize)
	for line := 1; line <= headerSearch; line++ {
		candidate, err := in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			break
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		for _, delimiter := range ",;\t" {
			header, err := newCSV(strings.NewReader(string(candidate)), delimiter).Read()
			if err != nil || !isHeader(header) {
				continue
			}
			room := &io.LimitedReader{R: in}
			t := &Table{Header: header, name: name, rows: newCSV(room, delimiter), room: room, above: line, line: line, width: filled(header)}
			for i := range header {
				header[i] = strings.TrimSpace(header[i])
			}
			return t, nil
		}
	}
	return nil, Errorf(name, 0, "%w", ErrNoHeader)
}

func newCSV(r io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = delimiter, -1, true
	rows.TrimLeadingSpace = delimiter != '\t' // which would swallow empty cells
	return rows
}

// filled returns the number of cells up to the last that is not blank.
func filled(cells []string) int {
	n := len(cells)
	for n > 0 && strings.TrimSpace(cells[n-1]) == "" {
		n--
	}
	return n
}

// Column returns the place of a column, or -1. Two columns of that name are an error.
func (t *Table) Column(name string) int {
	i := t.Header.Index(name)
	if i >= 0 && t.Header[i+1:].Index(name) >= 0 {
		t.fail(Errorf(t.name, t.above, "two columns are named %s: remove one", name))
	}
	return i
}

// Next moves to the next row. It returns false at the end or after an error.
func (t *Table) Next() bool {
	for t.err == nil {
		t.room.N = largestRow
		row, err := t.rows.Read()
		broken, isBroken := errors.AsType[*csv.ParseError](err)
		switch {
		case t.room.N == 0:
			t.fail(Errorf(t.name, t.line, "no row ends within %d MiB after this line", largestRow>>20))
		case errors.Is(err, io.EOF):
			t.fail(t.marks.unsettled())
			return false
		case errors.Is(err, csv.ErrBareQuote) && t.isText(row):
			t.OnText(t.above+broken.StartLine, strings.Join(row, ",")+"…") // the reader keeps no more of the line
		case isBroken:
			t.fail(Errorf(t.name, t.above+broken.StartLine, "%w", broken.Err))
		case err != nil:
			t.fail(err)
		case t.take(row):
			return true
		}
	}
	return false
}

func (t *Table) isText(row []string) bool { return t.OnText != nil && 2*len(row) < t.width }

// take makes a row the current one, and reports whether it holds data.
func (t *Table) take(row []string) bool {
	line, _ := t.rows.FieldPos(0)
	t.row, t.line = row, t.above+line
	switch n := filled(row); {
	case n == 0, n == 1 && strings.HasPrefix(row[0], "```"), t.repeatsHeader():
	case (len(row) < t.width || n > t.width) && t.IsTotals(-1): // a spreadsheet sums all tables of a file, or only some columns
	case t.isText(row):
		t.OnText(t.line, strings.Join(row, ","))
	case len(row) < t.width:
		t.fail(Errorf(t.name, t.line, "the row has %d of the header's %d columns", len(row), t.width))
	case n > t.width:
		t.fail(Errorf(t.name, t.line, "the row has %d columns and the header %d: quote any value that holds a %q", n, t.width, t.rows.Comma))
	default:
		return true
	}
	return false
}

var totalsLabel = regexp.MustCompile(`(?i)^(totals?|sum)$`)

// IsTotals reports whether the current row is a spreadsheet's totals: where a
// row of data has its time there is no digit, and that cell or the first says so.
func (t *Table) IsTotals(timeColumn int) bool {
	when := t.Text(timeColumn)
	return !strings.ContainsFunc(when, unicode.IsDigit) && totalsLabel.MatchString(cmp.Or(when, t.Text(0)))
}

func (t *Table) repeatsHeader() bool {
	return len(t.row) >= t.width && slices.EqualFunc(t.row[:t.width], t.Header[:t.width], func(cell, name string) bool {
		return strings.TrimSpace(strings.TrimPrefix(cell, "\uFEFF")) == name // joined files have a byte order mark each
	})
}

// Err returns the first error.
func (t *Table) Err() error { return t.err }

// Line returns the line on which the current row starts.
func (t *Table) Line() int { return t.line }

// Text returns a cell of the current row without the space around it. Column -1 is empty.
func (t *Table) Text(column int) string {
	if column < 0 || column >= len(t.row) {
		return ""
	}
	return strings.TrimSpace(t.row[column])
}

// Reject stops the table with an error about a cell. The cause reads on from the value: "is negative".
func (t *Table) Reject(column int, cause string) { t.fail(t.cellError(column, cause)) }

func (t *Table) cellError(column int, cause string) error {
	if t.Text(column) == "" {
		return Errorf(t.name, t.line, "column %s is empty", Quote(t.Header[column]))
	}
	return Errorf(t.name, t.line, "%s in column %s %s", Quote(t.Text(column)), Quote(t.Header[column]), cause)
}

func (t *Table) fail(err error) { t.err = cmp.Or(t.err, err) }
