package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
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
//	session   names the header of a session's id
//	path      must exist, unless it is also output
//	verbatim  white space is part of the value
//	json      a plan may write it as YAML, which becomes JSON
//	pairs     a plan may write it as a mapping, which becomes KEY=VALUE,…
//	headers   a plan may write it as a mapping, which becomes lines of Name: value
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

// planExample returns the example of v as a plan has it.
func (v variable) planExample() string {
	if v.is("headers") {
		return "{" + strings.Join(headerLines(v.Tag.Get("example")), ", ") + "}"
	}
	return v.Tag.Get("example")
}

// trim returns a value of v without the white space that is no part of it.
func (v variable) trim(text string) string {
	if v.is("verbatim") {
		return text
	}
	return strings.TrimSpace(text)
}

// split returns the items in a value of v.
func (v variable) split(text string) []string {
	switch {
	case v.is("headers"):
		return headerLines(strings.TrimSpace(text))
	case v.isList(), v.is("pairs"):
		return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) && !v.is("path") })
	}
	return []string{text}
}

// newVariable describes a variable of type T that is no struct's field.
func newVariable[T any](tag string) variable {
	return variable{reflect.StructField{Type: reflect.TypeFor[T](), Tag: reflect.StructTag(tag)}}
}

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
	return slices.Concat(variablesOf[Settings](), []variable{newVariable[string](`env:"WORKLOAD" example:"chat"`)},
		variablesOf[workload.Class](), sloVariables(), variablesOf[shardVariables]())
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

// String names the assignment in a message that is about several.
func (a assignment) String() string {
	if a.place != "" {
		return a.key + " (" + a.place + ")"
	}
	return a.key
}

// faults collects errors, so that all can be reported at once.
type faults struct{ all []string }

func (f *faults) addf(format string, args ...any) {
	f.all = plain.AppendNew(f.all, fmt.Errorf(format, args...).Error())
}

// refuse reports an assignment to v, with the cause and a valid example.
func (f *faults) refuse(a assignment, v variable, cause error) {
	shown, example := plain.Clip(v.public(a.text), 80), v.Tag.Get("example")
	if a.place != "" {
		f.addf("%s: %s: %q: %w (for example %s: %s)", a.place, a.key, shown, cause, a.key, v.planExample())
	} else {
		f.addf("%s=%q: %w (for example %s=%s)", a.key, shown, cause, a.key, quote(example))
	}
}

// err returns the faults, a line each, or nil.
func (f *faults) err(secrets plain.Secrets) error {
	const most = 30
	if len(f.all) == 0 {
		return nil
	}
	lines := plain.Each(f.all[:min(len(f.all), most)], func(fault string) string { return plain.Line(secrets.Redact(fault)) })
	if len(f.all) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(f.all)-most))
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
				f.refuse(a, v, err)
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
		text = strings.Join(v.split(text), ",")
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
	case v.is("session"):
		return checkSessionHeader(text)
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

// parsers replaces the library's own, which accept NaN and word their errors for programmers.
func parsers() map[reflect.Type]env.ParserFunc {
	all := map[reflect.Type]env.ParserFunc{}
	register(all, parseBool)
	register(all, parseWhole[int])
	register(all, parseWhole[int64])
	register(all, parseSeed)
	register(all, parseNumber)
	register(all, parseDuration)
	register(all, parseSequences)
	register(all, parseHeaders)
	register(all, parseObject)
	return all
}

func register[T any](all map[reflect.Type]env.ParserFunc, parser func(string) (T, error)) {
	all[reflect.TypeFor[T]()] = func(text string) (any, error) { return parser(text) }
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true, nil
	case "0", "false", "no", "off":
		return false, nil
	}
	return false, errors.New("must be 1 or 0, true or false")
}

func parseWhole[T int | int64](text string) (T, error) {
	n, err := strconv.ParseInt(text, 10, reflect.TypeFor[T]().Bits())
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%.40s is out of range", text)
	} else if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number", text)
	}
	return T(n), nil
}

func parseSeed(text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("must be a whole number from 0 to 2^64-1")
	}
	return n, nil
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return n, nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a duration with a unit (us, ms, s, m or h)", text)
	}
	return d, nil
}

// jsonArray tells a list, even a mistyped one, from a stop sequence such as [INST].
var jsonArray = regexp.MustCompile(`^\s*\[\s*["'\]]`)

func parseSequences(text string) (Sequences, error) {
	if !jsonArray.MatchString(text) {
		return Sequences{text}, nil
	}
	var list Sequences
	if err := json.Unmarshal([]byte(text), &list); err != nil || slices.Contains(list, "") {
		return nil, errors.New("is not a JSON array of non-empty strings")
	}
	return list, nil
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

func headerLines(text string) []string {
	return strings.Split(strings.ReplaceAll(text, ";;", "\n"), "\n")
}

// parseHeaders never quotes its input, which may be secret.
func parseHeaders(text string) (textproto.MIMEHeader, error) {
	headers := textproto.MIMEHeader{}
	for i, line := range headerLines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		name, value, ok := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		if !ok || !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf(`header %d is not of the form "Name: value"`, i+1)
		}
		headers.Add(name, strings.TrimSpace(value))
	}
	return headers, nil
}

func parseObject(text string) (map[string]json.RawMessage, error) {
	var object map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("is not valid JSON: %w", syntax)
	}
	if object == nil {
		return nil, errors.New("must be a JSON object")
	}
	return object, nil
}

func checkKey(key string) error {
	if strings.ContainsFunc(key, unicode.IsControl) {
		return errors.New("holds a line break or another control character")
	}
	return nil
}

// checkURL never quotes its input, which may hold credentials.
func checkURL(text string) error {
	u, err := splitURL(text)
	switch {
	case err != nil || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@"):
		return errors.New("is not a URL; in credentials and queries, percent-encode / ? # @ and %")
	case u.Scheme != "http" && u.Scheme != "https":
		return errors.New("must start with http:// or https://, or with the host")
	case u.Hostname() == "":
		return errors.New("has no host")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return errors.New("has a port outside 1 to 65535")
	}
	return nil
}

var scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

func splitURL(text string) (*url.URL, error) {
	if !scheme.MatchString(text) {
		text = "http://" + text
	}
	return url.Parse(text)
}
