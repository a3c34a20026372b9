package recorded

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// maxRows is to a table what the limit on objects is to JSON.
const maxRows = 10_000_000

// textColumns hold text even where that looks like JSON.
var textColumns = []string{"prompt", "system", "query", "model", "user", "suffix", "instructions", "regex", "guided_regex"}

// readRows reads a table whose columns are named as the keys of an entry are. The text opens with head.
func (r *datasetReader) readRows(path string, text *textfile.File, head []byte) error {
	opening, _, _ := strings.Cut(strings.TrimSpace(string(head)), "\n")
	table, err := textfile.NewTable(path, text, func(h textfile.Header) bool {
		return slices.ContainsFunc([]string{"prompt", "messages", "conversations", "input", "documents"}, func(key string) bool { return h.Index(key) >= 0 })
	})
	if errors.Is(err, textfile.ErrNoHeader) {
		return textfile.Errorf(path, 0, "expected a JSON object, or a table with a column named prompt, messages or input; found %s", textfile.Quote(opening))
	} else if err != nil {
		return err
	} else if text.Lines > maxRows {
		return textfile.Errorf(path, 0, "holds more than %d million lines, the limit for a dataset that is a table", maxRows/1_000_000)
	}
	keys := slices.Clone(table.Header)
	for _, key := range slices.Concat(textColumns, limitKeys, numberFields, switchFields, otherFields, mediaKeys,
		[]string{"messages", "conversations", "input", "documents", "extra_body"}) {
		if column := table.Column(key); column >= 0 {
			keys[column] = key
		}
	}
	prompts, sum := table.Column("prompt"), 0
	for table.Next() {
		row := members{}
		for column, key := range keys {
			if err := textfile.Check(path, table.Line(), []byte(table.Text(column))); err != nil {
				return err
			} else if table.Text(column) != "" {
				row[cmp.Or(key, "a column without a name")] = cell(table, column, key)
			}
		}
		if table.Err() != nil {
			break
		}
		before := len(r.Entries)
		if err := r.add(row, table.Line()); err != nil {
			return textfile.Errorf(path, table.Line(), "%w", err)
		}
		for _, e := range r.Entries[before:] {
			if sum > 0 && e.MaxTokens == sum && table.IsTotals(prompts) {
				return textfile.Errorf(path, table.Line(), "this looks like a row of totals, and would be sent as a prompt: remove it")
			}
			sum += e.MaxTokens
		}
	}
	return table.Err()
}

// cell returns a cell that is not empty as the JSON value of a key.
func cell(table *textfile.Table, column int, key string) view {
	text := table.Text(column)
	switch on, err := strconv.ParseBool(strings.ToLower(text)); {
	case slices.Contains(limitKeys, key):
		return view(strconv.Itoa(int(table.Count(column))))
	case key == "seed" || key == "priority": // a seed has more digits than a float, and either may be bookkeeping
		if _, err := strconv.ParseInt(text, 10, 64); err == nil && json.Valid([]byte(text)) {
			return view(text)
		}
	case slices.Contains(numberFields, key):
		return view(plain.Number(table.Float(column)))
	case slices.Contains(switchFields, key):
		if err != nil {
			table.Reject(column, "is neither true nor false")
		}
		return view(strconv.FormatBool(on))
	case slices.Contains(textColumns, key):
	case key == "input" && json.Unmarshal([]byte(text), new([]string)) != nil: // it is a text unless it is a list of them
	case strings.ContainsAny(text[:1], "[{") && json.Valid([]byte(text)):
		return view(text)
	case slices.Contains([]string{"messages", "conversations", "documents", "tools", "response_format", "extra_body"}, key):
		table.Reject(column, "is not a JSON list or object")
	}
	return quoted(text)
}
