package recorded

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A field is one thing that a row of a trace can say.
type field int

const (
	timeField field = iota
	inputField
	addedField // in place of inputField: only what a turn adds to its session
	outputField
	sessionField
	delayField
	blocksField
	imagesField
	classField
	cachedField

	// The rest belong to formats, and a user cannot name them.
	parentField // the row continues the one whose sessionField has this value
	limitField

	fields
)

// fieldNames are the keys of SLOBENCH_TRACE_COLUMNS.
var fieldNames = [parentField]string{"time", "input", "added", "output", "session", "delay", "blocks", "images", "class", "cached"}

// spellings are the names under which any known format may have a field, the first being the usual one.
var spellings = [fields][]string{
	blocksField: {"hash_ids", "block_hash_ids"},
	classField:  {"class", "request_class", "traffic_class", "slo_class"},
	cachedField: {
		"cached", "cached_tokens", "cached_length", "cached_input_tokens", "cached_prompt_tokens", "num_cached_tokens",
		"usage.prompt_tokens_details.cached_tokens", "usage.input_tokens_details.cached_tokens",
	},
}

// noColumn, in place of a column's name, switches off one that the format has.
const noColumn = "none"

// Columns says which column or key of a file holds what, written as time=created_at,input=usage.prompt_tokens.
// The zero value names none, and leaves them to the file's format.
type Columns struct{ names [fields]string }

// MarshalText implements [encoding.TextMarshaler].
func (c Columns) MarshalText() ([]byte, error) {
	var pairs []string
	for f, key := range fieldNames {
		if c.names[f] != "" {
			pairs = append(pairs, key+"="+c.names[f])
		}
	}
	return []byte(strings.Join(pairs, ",")), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Columns) UnmarshalText(text []byte) error {
	var names [fields]string
	for _, pair := range strings.FieldsFunc(string(text), func(r rune) bool { return r == ',' || r == ';' || r == '\n' }) {
		key, name, _ := strings.Cut(pair, "=")
		key, name = strings.ToLower(strings.TrimSpace(key)), strings.Trim(name, " \t\r\"'")
		switch f := field(slices.Index(fieldNames[:], key)); {
		case key == "" && name == "":
		case f < 0:
			return fmt.Errorf("%.40q is not one of %s", key, strings.Join(fieldNames[:], ", "))
		case name == "", name == noColumn && f <= outputField:
			return fmt.Errorf("%s needs the name of a column", key)
		case names[f] != "":
			return fmt.Errorf("%s is named twice", key)
		default:
			names[f] = name
		}
	}
	if names[inputField] != "" && names[addedField] != "" {
		return errors.New("input and added cannot both be named: " +
			"use input if the column holds the whole prompt, or added if it holds what a turn adds to its session")
	}
	c.names = names
	return nil
}

// The values of [Trace.Format].
const (
	Mooncake  = "mooncake"
	Bailian   = "bailian"
	Azure     = "azure"
	BurstGPT  = "burstgpt"
	Simulator = "simulator"
	Log       = "logged" // the user has named its columns
)

// A format says where a kind of file has each field, and what its values mean.
type format struct {
	name    string
	columns [fields]string // empty where it has none; addedField is never used
	named   [fields]bool   // by the user

	unit, delayUnit time.Duration // of numbers; 0 where the format does not say
	block           int           // tokens for each id, unless the file shows another size
	adds            bool          // a later turn's input is only what it adds to its session
}

// mooncake also has the keys that AIPerf adds for sessions.
var mooncake = format{
	name: Mooncake, unit: time.Millisecond, delayUnit: time.Millisecond, block: mooncakeBlock, adds: true,
	columns: [fields]string{
		timeField: "timestamp", inputField: "input_length", outputField: "output_length", blocksField: "hash_ids",
		sessionField: "session_id", delayField: "delay",
	},
}

var bailian = format{name: Bailian, unit: time.Second, block: 16, columns: [fields]string{
	timeField: "timestamp", inputField: "input_length", outputField: "output_length", blocksField: "hash_ids",
	sessionField: "chat_id", parentField: "parent_chat_id",
}}

// tableFormats returns the formats that a table can have, with the user's columns.
func tableFormats(c Columns) []format {
	table := func(name string, unit time.Duration, at, input, output string) format {
		return format{name: name, unit: unit, columns: [fields]string{
			timeField: at, inputField: input, outputField: output, imagesField: "NumImages", limitField: "slo_ttft_ms",
		}}.with(c)
	}
	tabled := mooncake
	tabled.unit, tabled.delayUnit = 0, 0 // other tools write these columns too, in seconds
	return []format{
		table(Azure, 0, "TIMESTAMP", "ContextTokens", "GeneratedTokens"),
		table(BurstGPT, time.Second, "Timestamp", "Request tokens", "Response tokens"),
		table(Simulator, time.Second, "arrived_at", "num_prefill_tokens", "num_decode_tokens"),
		tabled.with(c),
	}
}

// with returns f with the user's columns in place of its own. If they name both the time and the input, nothing of f is left.
func (f format) with(c Columns) format {
	names := c.names
	added := names[addedField] != ""
	names[inputField], names[addedField] = cmp.Or(names[inputField], names[addedField]), ""
	for _, optional := range []field{blocksField, classField, cachedField} {
		f.columns[optional] = spellings[optional][0]
	}
	if names[timeField] != "" && names[inputField] != "" {
		f = format{name: Log}
	}
	for i, name := range names {
		if name == "" {
			continue
		}
		if !strings.EqualFold(name, f.columns[i]) { // what the format says of its own column does not hold for another
			switch field(i) {
			case timeField:
				f.unit = 0
			case delayField:
				f.delayUnit = 0
			case blocksField:
				f.block = 0
			case sessionField:
				f.adds, f.columns[parentField] = false, ""
			default:
			}
		}
		f.columns[i], f.named[i] = name, true
		if name == noColumn {
			f.columns[i], f.named[i] = "", false
		}
	}
	f.adds = added || f.adds && !f.named[inputField]
	return f
}

// otherNames returns the other spellings under which a file may have a field.
func (f *format) otherNames(of field) []string {
	if f.named[of] || f.columns[of] == "" || spellings[of] == nil {
		return nil
	}
	return spellings[of][1:]
}

// orLeaveOut ends the error for a column that may only share its name with a field.
func orLeaveOut(f field) string {
	return ". If the column means something else, leave it out with SLOBENCH_TRACE_COLUMNS=" + fieldNames[f] + "=" + noColumn
}

// howToName ends the error for a file whose columns are not those of a known format.
const howToName = "for a log of your own, name its columns, " +
	"as in SLOBENCH_TRACE_COLUMNS=time=created_at,input=usage.prompt_tokens,output=usage.completion_tokens"
