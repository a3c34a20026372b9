package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/textproto"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/caarlos0/env/v11"
)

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

// parseHeaders never quotes its input, which may be secret.
func parseHeaders(text string) (textproto.MIMEHeader, error) {
	headers := textproto.MIMEHeader{}
	for i, line := range strings.Split(strings.ReplaceAll(text, ";;", "\n"), "\n") {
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
