package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/caarlos0/env/v11"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// variable is a struct field with an env tag. Its other tags are default ("none"
// where that word may switch a limit off), min, max, example and is, a list of:
//
//	secret    its value is never shown
//	url       an endpoint's address, which may hold credentials
//	route     names one of [apis.All]
//	path      must exist, unless it is also output
//	verbatim  white space is part of the value
//	json      a plan may write it as YAML, which becomes JSON
//	pairs     a plan may write it as a mapping, which becomes KEY=VALUE,…
//	noplan    only the environment may set it
//	neutral   changing it does not change what is measured
type variable struct{ reflect.StructField }

func (v variable) name() string { return v.Tag.Get("env") }

func (v variable) is(trait string) bool {
	return slices.Contains(strings.Split(v.Tag.Get("is"), ","), trait)
}

// isList reports whether v is a plain slice. A named one has a syntax of its own.
func (v variable) isList() bool { return v.Type.Kind() == reflect.Slice && v.Type.Name() == "" }

// key returns the name of v in a plan.
func (v variable) key() string { return strings.ToLower(v.name()) }

// variablesOf lists the variables among the fields of T.
func variablesOf[T any]() (all []variable) {
	for field := range reflect.TypeFor[T]().Fields() {
		if v := (variable{field}); v.name() != "" && v.name() != "-" {
			all = append(all, v)
		}
	}
	return all
}

// variables lists every variable.
func variables() []variable {
	return slices.Concat(variablesOf[Settings](), variablesOf[workloadVariable](), variablesOf[workload.Class](),
		sloVariables(), variablesOf[shardVariables]())
}

// defaults returns the layer that lies under all others.
func defaults(variables []variable) layer {
	l := layer{}
	for _, v := range variables {
		if text := v.Tag.Get("default"); text != "" {
			l[v.name()] = assignment{text: text, key: prefix + v.name()}
		}
	}
	return l
}

// assignment is the text given for one variable, and where it was given.
type assignment struct {
	text  string
	key   string // as it was written: SLOBENCH_RATES or rates
	place string // file and line; empty in the environment
	dir   string // where a relative path starts
}

// layer holds the assignments from one source, by variable name without the prefix.
type layer map[string]assignment

func (l layer) has(name string) bool {
	_, ok := l[name]
	return ok
}

// overlay returns the assignments of all layers, where a later one wins.
func overlay(layers ...layer) layer {
	all := layer{}
	for _, l := range layers {
		maps.Copy(all, l)
	}
	return all
}

// fault returns an error that names the assignment, the cause and a valid example.
func (a assignment) fault(v variable, cause error) error {
	shown := strconv.Quote(plain.Clip(v.public(a.text), 80))
	example := v.Tag.Get("example")
	if a.place != "" {
		return fmt.Errorf("%s: %s: %s: %w (for example %s: %s)", a.place, a.key, shown, cause, a.key, example)
	}
	return fmt.Errorf("%s=%s: %w (for example %s=%s)", a.key, shown, cause, a.key, quote(example))
}

// String names the assignment in a message that is about several.
func (a assignment) String() string {
	if a.place != "" {
		return a.key + " (" + a.place + ")"
	}
	return a.key
}

// faults collects errors, so that all can be reported at once.
type faults struct{ all []string }

func (f *faults) add(err error) { f.all = plain.AppendNew(f.all, err.Error()) }

func (f *faults) addf(format string, args ...any) { f.add(fmt.Errorf(format, args...)) }

// err returns the faults, a line each, or nil.
func (f *faults) err(secrets plain.Secrets) error {
	const most = 30
	var lines []string
	for _, fault := range f.all[:min(len(f.all), most)] {
		lines = append(lines, plain.Line(secrets.Redact(fault)))
	}
	if len(f.all) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(f.all)-most))
	}
	if lines == nil {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

// parse returns a T that holds the defaults and then each layer in turn. A value
// is checked even where a later layer replaces it.
func parse[T any](f *faults, layers ...layer) (target T) {
	apply(f, &target, slices.Insert(layers, 0, defaults(variablesOf[T]()))...)
	return target
}

// apply sets the fields of target that the layers assign, each in turn. A bad value leaves its field as it was.
func apply[T any](f *faults, target *T, layers ...layer) {
	for _, l := range layers {
		for _, v := range variablesOf[T]() {
			a, ok := l[v.name()]
			if !ok {
				continue
			}
			var scratch T
			value := reflect.ValueOf(&scratch).Elem().FieldByIndex(v.Index)
			if err := v.decode(&scratch, value, a); err != nil {
				f.add(a.fault(v, err))
				continue
			}
			reflect.ValueOf(target).Elem().FieldByIndex(v.Index).Set(value)
		}
	}
}

// decode parses and checks an assignment into value, which is v's field of the struct that target points to.
func (v variable) decode(target any, value reflect.Value, a assignment) error {
	text := a.text
	if v.Tag.Get("default") == "none" && strings.EqualFold(text, "none") {
		return nil
	}
	if v.isList() {
		separates := func(r rune) bool { return r == ',' || unicode.IsSpace(r) && !v.is("path") }
		text = strings.Join(strings.FieldsFunc(text, separates), ",")
	}
	if text == "" {
		return errors.New("has no value")
	}
	err := env.ParseWithOptions(target, env.Options{Environment: map[string]string{v.name(): text}, FuncMap: parsers()})
	if cause, ok := errors.AsType[env.ParseError](err); ok {
		return cause.Err // the library names the Go field, not the variable
	}
	return cmp.Or(err, v.check(value, a.dir))
}

// check holds a parsed value to v's tags, and makes a path absolute.
func (v variable) check(value reflect.Value, dir string) error {
	value = reflect.Indirect(value)
	switch {
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			if err := v.check(value.Index(i), dir); err != nil {
				return err
			}
		}
	case value.CanInt():
		return v.checkRange(float64(value.Int()))
	case value.CanFloat():
		return v.checkRange(value.Float())
	case value.Kind() == reflect.String:
		text, err := v.checkText(value.String(), dir)
		value.SetString(text)
		return err
	}
	return nil
}

func (v variable) checkRange(n float64) error {
	low, high := cmp.Or(v.Tag.Get("min"), "0"), v.Tag.Get("max")
	floor, _ := strconv.ParseFloat(low, 64)
	ceiling, _ := strconv.ParseFloat(high, 64)
	var cause string
	switch {
	case low == time.Nanosecond.String() && n <= 0:
		cause = "must be above 0"
	case n < floor:
		cause = "must be at least " + low
	case high != "" && n > ceiling:
		cause = "must be at most " + high
	default:
		return nil
	}
	if v.Tag.Get("default") == "none" {
		cause += ", or none"
	}
	return errors.New(cause)
}

func (v variable) checkText(text, dir string) (string, error) {
	switch {
	case v.is("url"):
		return text, checkURL(text)
	case v.is("secret"):
		return text, checkKey(text)
	case v.is("path"):
		path := absolute(strings.TrimSpace(text), dir)
		if _, err := os.Stat(path); err != nil && !v.is("output") {
			return path, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
		return path, nil
	case v.is("route"):
		text = strings.ToLower(text)
		if !slices.Contains(apis.All(), text) {
			return text, errors.New("must be one of " + strings.Join(apis.All(), ", "))
		}
	}
	return text, nil
}

func absolute(path, dir string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
