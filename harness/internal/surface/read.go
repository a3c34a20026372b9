package surface

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/textfile"
)

const (
	schemaFamily = "slobench-surface-"
	// Schema is the version that is written. Other tools' files have names of their own, and are taken by their keys.
	Schema = schemaFamily + "v1"
)

// Read reads and judges a surface: the file itself, or a run directory that holds one.
func Read(path string) (*Surface, error) {
	path, err := locate(path)
	if err != nil {
		return nil, err
	}
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func locate(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return path, err
	}
	for _, file := range []string{filepath.Join(path, FileName), filepath.Join(path, "sweep", FileName)} {
		if _, err := os.Stat(file); !errors.Is(err, os.ErrNotExist) {
			return file, err
		}
	}
	return "", fmt.Errorf("%s holds neither %s nor sweep/%[2]s, which a sweep writes", path, FileName)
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
	stored := map[*Load]string{}
	for _, result := range s.Results {
		if result.Config.keys == nil || slices.Contains(result.Loads, nil) {
			return nil, errors.New("config_results: an entry lacks its config, or has a null load")
		}
		for _, load := range result.Loads {
			stored[load] = load.MetricsHash
		}
	}
	if err := s.Judge(); err != nil {
		return nil, err
	}
	if d.schema != Schema { // then the hashes follow a recipe of its own
		s.provenance["source_schema"], _ = json.Marshal(d.schema) // a string always marshals
		return s, nil
	}
	for _, result := range s.Results {
		for _, load := range result.Loads {
			if stored[load] != load.MetricsHash {
				s.altered = append(s.altered, result.label(load))
			}
		}
	}
	return s, nil
}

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
			result := new(Result)
			if err := decodeValue(d, fmt.Sprintf("%s[%d]", key, len(d.surface.Results)), result); err != nil {
				return err
			}
			d.surface.Results = append(d.surface.Results, result)
		}
		return d.expect(']', "config_results does not end")
	}
	var raw json.RawMessage
	err := d.json.Decode(&raw)
	if key != "rankings" {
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
