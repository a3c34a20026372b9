package recorded

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A Dataset is real requests, in the order of their file.
type Dataset struct {
	Entries []Entry // at least one
	// Skipped counts the entries that cannot be sent, by a reason fit to show.
	Skipped map[string]int
	// LeftOut lists keys of the file that are not sent.
	LeftOut []string
	// SHA256 is the hash, in hex, of Entries.
	SHA256 string
}

// An Entry is one request or conversation. It has at least one message.
type Entry struct {
	// Messages holds, for the embeddings and rerank routes, one message for each input or document.
	Messages  []Message
	MaxTokens int // 0 if the file does not say
	// Recorded means that the assistant messages are the recorded replies to each turn. Otherwise Messages is one request.
	// Unless Tools is set, user and assistant then alternate after any system messages, and the last reply may be missing.
	Recorded bool
	// Tools means that the entry defines tools, or holds calls of them.
	Tools bool
	// Form is never nil. Entries that agree in it share one.
	*Form
}

// A Form is all of an entry but its prompt and its token limit.
type Form struct {
	API    string                     // the route that the entry is written for; empty for a chat request or a plain prompt
	Fields map[string]json.RawMessage // such as tools and temperature
}

// ReadDataset reads ShareGPT conversations, requests or an OpenAI batch file from a JSON array
// or JSON lines, or requests from a table. It gives up soon after ctx ends.
func ReadDataset(ctx context.Context, path string) (*Dataset, error) {
	text, err := textfile.Open(ctx, path, textfile.Dataset)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	head, _ := text.Peek(text.Size()) // an error is repeated at the next read
	r := &datasetReader{Dataset: Dataset{Skipped: map[string]int{}}, hash: sha256.New(), forms: map[[sha256.Size]byte]*Form{}}
	if len(bytes.TrimSpace(head)) == 0 || isJSON(head) {
		err = r.readObjects(path, text)
	} else {
		err = r.readRows(path, text, head)
	}
	if err != nil {
		return nil, err
	}
	if err := r.checkSkipped(); err != nil {
		return nil, textfile.Errorf(path, 0, "%w", err)
	}
	slices.Sort(r.LeftOut)
	r.SHA256 = hex.EncodeToString(r.hash.Sum(nil))
	return new(r.Dataset), nil
}

// A datasetReader collects entries.
type datasetReader struct {
	Dataset
	hash         hash.Hash
	forms        map[[sha256.Size]byte]*Form
	skipped      int
	firstSkipped int // a line
	pieces       int // the skipped entries that are broken ShareGPT conversations
}

func (r *datasetReader) readObjects(path string, text io.Reader) error {
	objects := textfile.NewObjects(path, text)
	for objects.Next() {
		object, line := objects.Object(), objects.Line()
		if err := textfile.Check(path, line, object.Raw); err != nil {
			return err
		}
		if err := r.add(membersOf(object), line); err != nil {
			wrong, _ := errors.AsType[typeError](err) // any other is about the entry's first line
			line += strings.Count(object.Raw[:wrong.value.Index], "\n")
			return textfile.Errorf(path, line, "%w", err)
		}
	}
	return objects.Err()
}

// add takes in one entry, or counts it as skipped.
func (r *datasetReader) add(keys members, line int) error {
	p := entryParser{Entry: Entry{Form: &Form{}}}
	err := p.parse(keys)
	if reason, ok := errors.AsType[unusable](err); ok {
		r.Skipped[string(reason)]++
		r.skipped, r.firstSkipped = r.skipped+1, cmp.Or(r.firstSkipped, line)
		if p.shareGPT && (reason == noPrompt || reason == blankText || reason == outOfTurn) {
			r.pieces++
		}
		return nil
	} else if err != nil {
		return err
	}
	const mostKeys = 100
	for _, key := range p.leftOut {
		if len(r.LeftOut) < mostKeys && !slices.Contains(r.LeftOut, key) {
			r.LeftOut = append(r.LeftOut, strings.Clone(key))
		}
	}

	// An entry of plain text adds only these lines, so that its hash is the one in stored baselines.
	fmt.Fprintln(r.hash, len(p.Messages), p.MaxTokens, p.Recorded)
	for _, m := range p.Messages {
		fmt.Fprintln(r.hash, m.Role, len(m.Text), m.Text)
		r.hash.Write(m.Raw)
	}
	var id [sha256.Size]byte
	if p.API != "" || p.Fields != nil {
		form, _ := json.Marshal(p.Form) // it was read from JSON
		id = sha256.Sum256(form)
		r.hash.Write(id[:])
	}
	r.forms[id] = cmp.Or(r.forms[id], p.Form)
	p.Form = r.forms[id]
	r.Entries = append(r.Entries, p.Entry)
	return nil
}

// TooManyLeftOut reports whether so many of all the entries or rows cannot be sent that the rest may not stand for them.
// That is more than a few, or more than half if those are counted that sound files are known to have.
func TooManyLeftOut(leftOut, known, all int) bool {
	const few, fewInHundred = 2, 2
	return 2*leftOut > all || leftOut-known > max(few, all*fewInHundred/100)
}

// checkSkipped refuses a dataset of which more than a few entries cannot be sent, since the rest may not be like them.
// Public ShareGPT files cut long conversations into pieces, many of which open with a reply, so up to half may be such.
func (r *datasetReader) checkSkipped() error {
	switch all := r.skipped + len(r.Entries); {
	case len(r.Entries) == 0:
		return fmt.Errorf("the dataset has no prompt to send: %s", cmp.Or(r.SkippedText(), "it is empty"))
	case TooManyLeftOut(r.skipped, r.pieces, all):
		return fmt.Errorf("%d of %d entries cannot be sent, the first on line %d: %s. "+
			"The other entries may not be typical of the dataset, so correct or remove these",
			r.skipped, all, r.firstSkipped, r.SkippedText())
	}
	return nil
}

// SkippedText lists Skipped for people, as in "2 with a blank message". It is empty if none were.
func (d *Dataset) SkippedText() string {
	reasons := slices.Sorted(maps.Keys(d.Skipped))
	parts := plain.Each(reasons, func(reason string) string { return fmt.Sprint(d.Skipped[reason], " ", reason) })
	return strings.Join(parts, ", ")
}

// unusable is why a well-formed entry cannot be sent. Public datasets have some, so a few are only counted.
type unusable string

const (
	noPrompt       unusable = "with no conversations, messages or prompt"
	blankText      unusable = "with a blank message"
	otherRole      unusable = "with a role other than system, user, assistant or tool"
	notText        unusable = "with a prompt or an input that is not one text"
	mediaOutside   unusable = "with an image or other media outside the content of its messages"
	outOfTurn      unusable = "whose turns do not start with the user and then alternate"
	severalReplies unusable = "with n or best_of above 1"
	otherRoute     unusable = "for a route that slobench does not support"
)

func (u unusable) Error() string { return string(u) }

// maxRows is to a table what the limit on objects is to JSON.
const maxRows = 10_000_000

var promptColumns = []string{"prompt", "messages", "conversations", "input", "documents"}

// textColumns hold text even where that looks like JSON.
var textColumns = []string{"prompt", "system", "query", "model", "user", "suffix", "instructions", "regex", "guided_regex"}

// readRows reads a table whose columns are named as the keys of an entry are. The text opens with head.
func (r *datasetReader) readRows(path string, text *textfile.File, head []byte) error {
	opening, _, _ := strings.Cut(strings.TrimSpace(string(head)), "\n")
	table, err := textfile.NewTable(path, text, func(h textfile.Header) bool {
		return slices.ContainsFunc(promptColumns, func(key string) bool { return h.Index(key) >= 0 })
	})
	if errors.Is(err, textfile.ErrNoHeader) {
		return textfile.Errorf(path, 0,
			"expected a JSON object, or a table with a column named prompt, messages or input; found %s", textfile.Quote(opening))
	} else if err != nil {
		return err
	} else if text.Lines > maxRows {
		return textfile.Errorf(path, 0, "holds more than %d million lines, the limit for a dataset that is a table", maxRows/1_000_000)
	}
	keys := slices.Clone(table.Header)
	for _, key := range slices.Concat(textColumns, limitKeys, numberFields, switchFields, otherFields, mediaKeys,
		promptColumns, []string{"extra_body"}) {
		if column := table.Column(key); column >= 0 {
			keys[column] = key
		}
	}
	prompts, sum := table.Column("prompt"), 0
	for table.Next() {
		row := members{}
		for column, key := range keys {
			if err := textfile.Check(path, table.Line(), table.Text(column)); err != nil {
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
func cell(table *textfile.Table, column int, key string) gjson.Result {
	text := table.Text(column)
	switch on, err := strconv.ParseBool(strings.ToLower(text)); {
	case slices.Contains(limitKeys, key):
		return gjson.Parse(strconv.Itoa(int(table.Count(column))))
	case key == "seed" || key == "priority": // a seed has more digits than a float, and either may be bookkeeping
		if _, err := strconv.ParseInt(text, 10, 64); err == nil && json.Valid([]byte(text)) {
			return gjson.Parse(text)
		}
	case slices.Contains(numberFields, key):
		return gjson.Parse(plain.Number(table.Float(column)))
	case slices.Contains(switchFields, key):
		if err != nil {
			table.Reject(column, "is neither true nor false")
		}
		return gjson.Parse(strconv.FormatBool(on))
	case slices.Contains(textColumns, key):
	case key == "input" && json.Unmarshal([]byte(text), new([]string)) != nil: // it is a text unless it is a list of them
	case strings.ContainsAny(text[:1], "[{") && json.Valid([]byte(text)):
		return gjson.Parse(text)
	case slices.Contains([]string{"messages", "conversations", "documents", "tools", "response_format", "extra_body"}, key):
		table.Reject(column, "is not a JSON list or object")
	}
	return quoted(text)
}
