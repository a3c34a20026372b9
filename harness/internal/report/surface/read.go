package surface

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
	"github.com/slobench/slobench/harness/internal/verdict"
)

const (
	schemaFamily = "slobench-surface-"
	// Schema is the version that is written. Other tools' files have names of their own, and are taken by their keys.
	Schema = schemaFamily + "v1"
)

// Read reads and judges a surface: the file itself, or a run directory that holds one.
func Read(path string) (*Surface, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if In(path) == "" {
			return nil, fmt.Errorf("%s holds neither %s nor sweep/%[2]s, which a sweep writes", path, FileName)
		}
		path = In(path)
	}
	data, err := textfile.ReadAll(path, textfile.Surface)
	if err != nil {
		return nil, err
	}
	s, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s.Path = path
	return s, nil
}

// In returns the surface in a run directory or the folder above one, or "" if there is none.
func In(dir string) string {
	for _, file := range []string{filepath.Join(dir, FileName), filepath.Join(dir, result.SweepSuite, FileName)} {
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}

func decode(data []byte) (*Surface, error) {
	var head struct{ Schema string }
	err := json.Unmarshal(data, &head)
	broken, _ := errors.AsType[*json.SyntaxError](err)
	switch {
	case broken != nil && broken.Offset == int64(len(data)):
		return nil, errors.New("the file is empty or cut short")
	case err != nil:
		return nil, fmt.Errorf("not a surface: %w", misfit(err))
	case strings.HasPrefix(head.Schema, schemaFamily) && head.Schema != Schema:
		return nil, fmt.Errorf("its schema is %q, and this slobench reads %s: use a newer slobench", head.Schema, Schema)
	}
	s := &Surface{provenance: map[string]json.RawMessage{}}
	if err := s.readKeys(gjson.ParseBytes(data)); err != nil {
		return nil, err
	}
	if err := s.makeRun(); err != nil {
		return nil, err
	}
	var altered []string
	for e, l := range s.loads() {
		if head.Schema == Schema && l.MetricsHash != "" && l.MetricsHash != metricsHash(l.Requests) { // other tools have recipes of their own
			altered = append(altered, e.label(l))
		}
	}
	if altered != nil {
		s.Note("The requests of " + plain.List(altered) +
			" do not match their request_metrics_sha256: the file was changed after it was written.")
	}
	if s.Contract.OriginUnknown {
		s.Note("The file does not say whether it was measured or simulated.")
	}
	s.Note(s.predictionNotes()...)
	if head.Schema != Schema {
		s.provenance["source_schema"], _ = json.Marshal(head.Schema) // a string always marshals
	}
	return s, s.Judge(verdict.Change{})
}

func (e *entry) label(l *load) string { return plain.Line(e.Config.Name) + " at " + plain.Rate(l.Rate) }

// readKeys reads the top level of a file. The verdicts that it holds are passed over.
func (s *Surface) readKeys(file gjson.Result) error {
	members := map[string]gjson.Result{}
	for key, value := range file.ForEach {
		if members[key.Str].Exists() {
			return fmt.Errorf("not a surface: it has the key %q twice", key.Str)
		}
		members[key.Str] = value
		if !slices.Contains([]string{"schema", "contract", "config_results", "rankings", "best", "unfinished"}, key.Str) {
			s.provenance[key.Str] = json.RawMessage(value.Raw)
		}
	}
	s.unfinished = members["unfinished"].Bool()
	if !members["contract"].Exists() || !members["config_results"].IsArray() {
		return errors.New("not a surface: it needs the keys contract and config_results, which is a list")
	}
	if err := json.Unmarshal([]byte(members["contract"].Raw), &s.Contract); err != nil {
		return fmt.Errorf("contract: %w", misfit(err))
	}
	for i, value := range members["config_results"].Array() {
		s.entries = append(s.entries, new(entry))
		if err := json.Unmarshal([]byte(value.Raw), s.entries[i]); err != nil {
			return fmt.Errorf("config_results[%d]: %w", i, misfit(err))
		}
	}
	return nil
}

// misfit words an error about a value of the wrong type without the names of Go's types.
func misfit(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	return err
}
