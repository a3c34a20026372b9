package surface

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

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
	file, err := textfile.Open(path, textfile.Surface)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s, err := decode(file)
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

func decode(r io.Reader) (*Surface, error) {
	d := decoder{json: json.NewDecoder(r), surface: &Surface{provenance: map[string]json.RawMessage{}}, seen: map[string]bool{}}
	err := d.object()
	switch {
	case strings.HasPrefix(d.schema, schemaFamily) && d.schema != Schema:
		return nil, fmt.Errorf("its schema is %q, and this slobench reads %s: use a newer slobench", d.schema, Schema)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the file is empty or cut short")
	case err != nil:
		return nil, fmt.Errorf("not a surface: %w", err)
	case !d.seen["contract"] || !d.seen["config_results"]:
		return nil, errors.New("not a surface: it needs the keys contract and config_results")
	case d.misfit != nil:
		return nil, d.misfit
	}

	s := d.surface
	if err := s.makeRun(); err != nil {
		return nil, err
	}
	var altered []string
	for e, l := range s.loads() {
		if d.schema == Schema && l.MetricsHash != metricsHash(l.Requests) { // another tool's hashes follow a recipe of its own
			altered = append(altered, e.label(l))
		}
	}
	if altered != nil {
		s.Run.Notes = []string{"The requests of " + plain.List(altered) + " do not match their request_metrics_sha256: the file was changed after it was written."}
	}
	s.Run.Notes = append(s.Run.Notes, s.predictionNotes()...)
	if d.schema != Schema {
		s.provenance["source_schema"], _ = json.Marshal(d.schema) // a string always marshals
	}
	return s, s.Judge(verdict.Change{})
}

func (e *entry) label(l *load) string { return plain.Line(e.Config.Name) + " at " + plain.Rate(l.Rate) }

// decoder walks the top level by hand, so as to hold the text of only one config at a time.
type decoder struct {
	json    *json.Decoder
	surface *Surface
	schema  string
	seen    map[string]bool
	// misfit is the first value of the wrong shape. Reading goes on past it,
	// because a newer schema explains it better and may come last.
	misfit error
}

func (d *decoder) object() error {
	if err := d.expect('{', "it is not a JSON object"); err != nil {
		return err
	}
	for d.json.More() {
		token, err := d.json.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string) // a key is never anything else
		if d.seen[key] {
			return fmt.Errorf("it has the key %q twice", key)
		}
		d.seen[key] = true
		if err := d.member(key); err != nil {
			return err
		}
	}
	if err := d.expect('}', "the object does not end"); err != nil {
		return err
	}
	if _, err := d.json.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the object")
	}
	return nil
}

func (d *decoder) member(key string) error {
	switch key {
	case "schema":
		return decodeValue(d, key, &d.schema)
	case "contract":
		return decodeValue(d, key, &d.surface.Contract)
	case "config_results":
		if err := d.expect('[', "config_results is not a list"); err != nil {
			return err
		}
		for d.json.More() {
			e := new(entry)
			if err := decodeValue(d, fmt.Sprintf("%s[%d]", key, len(d.surface.entries)), e); err != nil {
				return err
			}
			d.surface.entries = append(d.surface.entries, e)
		}
		return d.expect(']', "config_results does not end")
	}
	var raw json.RawMessage
	err := d.json.Decode(&raw)
	if key != "rankings" && key != "best" {
		d.surface.provenance[key] = raw
	}
	return err
}

func decodeValue[T any](d *decoder, where string, into *T) error {
	before := d.json.InputOffset()
	err := d.json.Decode(into)
	if _, broken := errors.AsType[*json.SyntaxError](err); err == nil || broken || errors.Is(err, io.ErrUnexpectedEOF) || d.json.InputOffset() == before {
		return err
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	d.misfit = cmp.Or(d.misfit, fmt.Errorf("%s: %w", where, err))
	return nil
}

func (d *decoder) expect(want json.Delim, otherwise string) error {
	token, err := d.json.Token()
	if err == nil && token != want {
		return errors.New(otherwise)
	}
	return err
}
