package recorded

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A mooncakeRow is one object of a Mooncake trace, not yet checked. Its numbers may be in quotes.
type mooncakeRow struct {
	Timestamp json.RawMessage `json:"timestamp"`
	Input     json.RawMessage `json:"input_length"`
	Output    json.RawMessage `json:"output_length"`
	IDs       json.RawMessage `json:"hash_ids"`
}

func readMooncake(name string, text io.Reader, rows *rowPages, blocks *blockStore) error {
	objects := textfile.NewObjects(name, text)
	var m mooncakeRow
	scratch := make([]uint64, mostBlocks)
	for objects.Next() {
		if !m.split(objects.Bytes()) {
			m = mooncakeRow{}
			if err := objects.Decode(&m); err != nil {
				return err
			}
		}
		row, err := m.row(blocks, scratch)
		if err != nil {
			return objects.Errorf("%w", err)
		}
		row.Line = int32(objects.Line())
		rows.add(row)
	}
	return objects.Err()
}

// split finds the values of a flat object, several times faster than
// encoding/json. It reports false for anything else, which is then for that to read or to explain.
func (m *mooncakeRow) split(object []byte) bool {
	*m = mooncakeRow{}
	for member := object[1:]; len(member) > 0; {
		key, rest, _ := bytes.Cut(member, []byte(":"))
		key, rest = bytes.TrimSpace(key), bytes.TrimSpace(rest)
		end := 0
		if bytes.HasPrefix(rest, []byte("[")) {
			end = bytes.IndexByte(rest, ']') + 1
		}
		after := bytes.IndexAny(rest[end:], ",}")
		if after < 0 {
			return false
		}
		value := bytes.TrimSpace(rest[:end+after])
		switch member = rest[end+after+1:]; string(key) {
		case `"timestamp"`:
			m.Timestamp = value
		case `"input_length"`:
			m.Input = value
		case `"output_length"`:
			m.Output = value
		case `"hash_ids"`:
			m.IDs = value
		default:
			if !otherKey.Match(key) || !json.Valid(value) {
				return false
			}
		}
	}
	return true
}

// otherKey matches no spelling that encoding/json would take for one of a row's keys.
var otherKey = regexp.MustCompile(`^"[a-z0-9_]+"$`)

// row checks m and stores its ids, which it first reads into scratch.
func (m *mooncakeRow) row(blocks *blockStore, scratch []uint64) (row Row, err error) {
	timestamp, badTime := number("timestamp", m.Timestamp)
	input, badInput := number("input_length", m.Input)
	output, badOutput := number("output_length", m.Output)
	ids, badIDs := appendIDs(scratch[:0], m.IDs)
	if err := cmp.Or(badTime, badInput, badOutput, badIDs); err != nil {
		return row, err
	}
	var ok bool
	if row.At, ok = duration(timestamp, time.Millisecond); !ok {
		return row, fmt.Errorf("timestamp %v is negative, or too large for milliseconds", timestamp)
	}
	if row.Input, ok = textfile.AsCount(input); !ok {
		return row, fmt.Errorf("input_length %v %s", input, textfile.NotACount)
	}
	if row.Output, ok = textfile.AsCount(output); !ok {
		return row, fmt.Errorf("output_length %v %s", output, textfile.NotACount)
	}
	// Traces with smaller blocks exist. Read as 512-token blocks they would share far too much.
	if fit := (int(row.Input) + BlockTokens - 1) / BlockTokens; row.Input > 0 && len(ids) > fit+1 {
		return row, fmt.Errorf("%d hash_ids are too many for input_length %d: each must stand for %d tokens", len(ids), row.Input, BlockTokens)
	}
	row.blocks, err = blocks.add(ids)
	return row, err
}

func number(name string, text json.RawMessage) (float64, error) {
	if text == nil {
		return 0, fmt.Errorf("%s is missing: a Mooncake trace has timestamp, input_length and output_length in every row", name)
	}
	value, err := strconv.ParseFloat(unquoted(text), 64)
	if err != nil {
		return 0, fmt.Errorf("%s %s is not a number", name, textfile.Quote(unquoted(text)))
	}
	return value, nil
}

// appendIDs appends the numbers of a JSON list to ids.
func appendIDs(ids []uint64, list json.RawMessage) ([]uint64, error) {
	items, isList := bytes.CutPrefix(list, []byte("["))
	if items = bytes.TrimSpace(bytes.TrimSuffix(items, []byte("]"))); len(items) == 0 || string(items) == "null" && !isList {
		return ids, nil
	} else if !isList {
		return nil, errors.New("hash_ids must be a list")
	}
	for item := range bytes.SplitSeq(items, []byte(",")) {
		item = bytes.TrimSpace(item)
		if id, err := strconv.Atoi(string(item)); err == nil { // the bulk of a trace, and much faster so
			ids = append(ids, uint64(id))
			continue
		}
		text := strings.TrimSuffix(unquoted(item), ".0")
		id, err := strconv.ParseUint(strings.TrimPrefix(text, "-"), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s in hash_ids is not a whole number of up to 64 bits", textfile.Quote(text))
		}
		if text[0] == '-' {
			id = -id
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func unquoted(value json.RawMessage) string { return strings.Trim(string(value), `"`) }
