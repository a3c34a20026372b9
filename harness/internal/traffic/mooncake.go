package traffic

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/textfile"
)

// A mooncakeRow is one object of a Mooncake trace, not yet checked.
type mooncakeRow struct {
	timestamp, input, output float64
	ids                      []uint64
}

func readMooncake(name string, text io.Reader, rows *rowPages, blocks *blockStore) error {
	objects := textfile.NewObjects(name, text)
	var m mooncakeRow
	for objects.Next() {
		if !m.scan(objects.Bytes()) {
			if err := m.decode(objects); err != nil {
				return err
			}
		}
		row, err := m.row(blocks)
		if err != nil {
			return objects.Errorf("%w", err)
		}
		row.Line = int32(objects.Line())
		rows.add(row)
	}
	return objects.Err()
}

func (m *mooncakeRow) row(blocks *blockStore) (row Row, err error) {
	var ok bool
	if row.At, ok = duration(m.timestamp, time.Millisecond); !ok {
		return row, fmt.Errorf("timestamp %v is negative, or too large for milliseconds", m.timestamp)
	}
	if row.Input, ok = textfile.AsCount(m.input); !ok {
		return row, fmt.Errorf("input_length %v %s", m.input, textfile.NotACount)
	}
	if row.Output, ok = textfile.AsCount(m.output); !ok {
		return row, fmt.Errorf("output_length %v %s", m.output, textfile.NotACount)
	}
	// Traces with smaller blocks exist. Read as 512-token blocks they would share far too much.
	if fit := (int(row.Input) + BlockTokens - 1) / BlockTokens; row.Input > 0 && len(m.ids) > fit+1 {
		return row, fmt.Errorf("%d hash_ids are too many for input_length %d: each must stand for %d tokens", len(m.ids), row.Input, BlockTokens)
	}
	row.blocks, err = blocks.add(m.ids)
	return row, err
}

// decode reads any spelling of a row, numbers in quotes included.
func (m *mooncakeRow) decode(objects *textfile.Objects) error {
	var raw struct {
		Timestamp json.RawMessage   `json:"timestamp"`
		Input     json.RawMessage   `json:"input_length"`
		Output    json.RawMessage   `json:"output_length"`
		IDs       []json.RawMessage `json:"hash_ids"`
	}
	if err := objects.Decode(&raw); err != nil {
		return err
	}
	for _, field := range []struct {
		name  string
		text  json.RawMessage
		value *float64
	}{{"timestamp", raw.Timestamp, &m.timestamp}, {"input_length", raw.Input, &m.input}, {"output_length", raw.Output, &m.output}} {
		if field.text == nil {
			return objects.Errorf("%s is missing: a Mooncake trace has timestamp, input_length and output_length in every row", field.name)
		}
		var err error
		if *field.value, err = strconv.ParseFloat(unquoted(field.text), 64); err != nil {
			return objects.Errorf("%s %s is not a number", field.name, textfile.Quote(unquoted(field.text)))
		}
	}
	m.ids = m.ids[:0]
	for _, text := range raw.IDs {
		number := strings.TrimSuffix(unquoted(text), ".0")
		id, err := strconv.ParseUint(strings.TrimPrefix(number, "-"), 10, 64)
		if err != nil {
			return objects.Errorf("%s in hash_ids is not a whole number of up to 64 bits", textfile.Quote(number))
		}
		if number[0] == '-' {
			id = -id
		}
		m.ids = append(m.ids, id)
	}
	return nil
}

func unquoted(value json.RawMessage) string { return strings.Trim(string(value), `"`) }

// scan reads the usual spelling of a row, many times faster than
// encoding/json: plain numbers and strings, and one list. It reports false for
// anything else, which is then for decode to read or to explain.
func (m *mooncakeRow) scan(object []byte) bool {
	*m = mooncakeRow{timestamp: -1, input: -1, output: -1, ids: m.ids[:0]}
	c := cursor{text: object, at: 1}
	for more := true; more; more = c.take(',') {
		key, ok := c.quoted()
		if !ok || !c.take(':') {
			return false
		}
		switch string(key) {
		case "timestamp":
			m.timestamp, ok = c.number()
		case "input_length":
			m.input, ok = c.number()
		case "output_length":
			m.output, ok = c.number()
		case "hash_ids":
			m.ids, ok = c.list(m.ids[:0])
		default:
			if _, ok = c.quoted(); !ok {
				_, ok = c.number()
			}
			// encoding/json matches keys in any case.
			ok = ok && !bytes.ContainsFunc(key, func(r rune) bool { return r >= 'A' && r <= 'Z' || r > '~' })
		}
		if !ok {
			return false
		}
	}
	return c.take('}') && min(m.timestamp, m.input, m.output) >= 0
}

// A cursor walks through one JSON object. The closing brace stops every step.
type cursor struct {
	text []byte
	at   int
}

func (c *cursor) skipSpace() {
	for c.text[c.at] == ' ' || c.text[c.at] == '\n' {
		c.at++
	}
}

func (c *cursor) take(b byte) bool {
	if c.skipSpace(); c.text[c.at] != b {
		return false
	}
	c.at++
	return true
}

// quoted reads a string without escapes.
func (c *cursor) quoted() ([]byte, bool) {
	if c.skipSpace(); c.text[c.at] != '"' {
		return nil, false
	}
	value, _, closed := bytes.Cut(c.text[c.at+1:], []byte(`"`))
	if !closed || bytes.IndexByte(value, '\\') >= 0 {
		return nil, false
	}
	c.at += len(value) + 2
	return value, true
}

// whole reads digits that fit in 64 bits.
func (c *cursor) whole() (n uint64, ok bool) {
	c.skipSpace()
	start, end := c.at, c.at
	for ; c.text[end]-'0' <= 9; end++ {
		n = n*10 + uint64(c.text[end]-'0')
	}
	c.at = end
	if end-start >= len("18446744073709551615") {
		n, err := strconv.ParseUint(string(c.text[start:end]), 10, 64)
		return n, err == nil
	}
	return n, end > start
}

func (c *cursor) number() (float64, bool) {
	c.skipSpace()
	start := c.at
	if n, ok := c.whole(); !ok || c.text[c.at] != '.' {
		return float64(n), ok
	}
	c.at++
	c.whole()
	value, err := strconv.ParseFloat(string(c.text[start:c.at]), 64)
	return value, err == nil
}

func (c *cursor) list(ids []uint64) ([]uint64, bool) {
	if !c.take('[') {
		return ids, false
	}
	if c.take(']') {
		return ids, true
	}
	for more := true; more; more = c.take(',') {
		id, ok := c.whole()
		if !ok {
			return ids, false
		}
		ids = append(ids, id)
	}
	return ids, c.take(']')
}
