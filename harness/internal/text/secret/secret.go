// Package secret finds what looks secret in text that a user wrote for another program.
package secret

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// MaskCommand returns a program's arguments and its NAME=value entries with placeholders for their secrets,
// and the texts in which the program might print those secrets. Masking the result changes nothing more.
//
// A secret is the value of a flag, variable, header or field with a secret's name, the credentials or a query
// value of a URL, or a key of a well-known shape. The rule applies again inside every script and JSON text.
func MaskCommand(command, env []string) (publicCommand, publicEnv []string, secrets plain.Secrets) {
	publicCommand, publicEnv = slices.Clone(command), slices.Clone(env)
	var all []span
	for i, spans := range inArguments(command) {
		publicCommand[i] = replace(command[i], spans)
		all = append(all, spans...)
	}
	referenced := variablesIn(all)
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		spans := inWord(value, false)
		if namesValue(name) || slices.Contains(referenced, name) {
			spans = spanOf(value, 0, len(value))
		}
		publicEnv[i] = name + "=" + replace(value, spans)
		all = append(all, spans...)
	}
	for _, s := range all {
		secrets = append(secrets, parts(s.value)...)
	}
	return publicCommand, publicEnv, secrets
}

// A span is where a secret lies in a text. Its value is the secret without the quoting that it has there.
type span struct {
	from, to int
	value    string
}

// spanOf returns no span for an empty value, or for the $ that opens a shell's $(command).
func spanOf(text string, from, to int) []span {
	if value := text[from:to]; value != "" && value != "$" {
		return []span{{from, to, value}}
	}
	return nil
}

// replace puts one placeholder in the place of each run of overlapping spans.
func replace(text string, spans []span) string {
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var b strings.Builder
	done := 0
	for _, s := range spans {
		if s.from >= done {
			b.WriteString(text[done:s.from] + plain.Redacted)
		}
		done = max(done, s.to)
	}
	return b.String() + text[done:]
}

var reference = regexp.MustCompile(`\$\{?(\w+)`)

func variablesIn(spans []span) (names []string) {
	for _, s := range spans {
		for _, match := range reference.FindAllStringSubmatch(s.value, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

var label = regexp.MustCompile(`(?i)^(?:[^:=]*[:=])?[\s"']*(?:(?:bearer|basic|token)\s+)?`)

// parts returns a secret and what a program may take out of it: the items of a list, a password without its user,
// a header's value without its name and scheme, and each of these without a URL's escapes.
func parts(value string) []string {
	all := []string{value}
	for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(",;&", r) }) {
		for _, part := range []string{item, label.ReplaceAllString(item, "")} {
			part = strings.Trim(part, ` "'{}[]`)
			decoded, _ := url.PathUnescape(part) // empty if it has a stray %
			all = plain.AppendNew(all, part, label.ReplaceAllString(decoded, ""), decoded)
		}
	}
	return all
}

var (
	flag        = regexp.MustCompile(`(?:^|=)(--?[\w.-]+)$`)
	listFlag    = regexp.MustCompile(`(?i)(?:api[_-]?key|keys|secrets)$`) // vLLM's --api-key takes several
	scriptFlag  = regexp.MustCompile(`^-[a-z]*c$`)
	header      = regexp.MustCompile(`^[\w-]+:\s*[^\d/]`)           // -H also names hosts
	noValue     = regexp.MustCompile(`^(?:--|-\w{1,3}$|\{port\}$)`) // a key may well start with one dash
	endOfValues = regexp.MustCompile(`^(?:-|\./)|\{port\}|\.(?:gguf|py|sh|json|ya?ml)$`)
)

// inArguments returns the secrets of each word of one command.
func inArguments(words []string) [][]span {
	spans := make([][]span, len(words))
	previous, inList := "", false
	for i, word := range words {
		match := flag.FindStringSubmatch(previous)
		named := match != nil && namesValue(match[1]) && !noValue.MatchString(word)
		inList = named && listFlag.MatchString(previous) || inList && !endOfValues.MatchString(word)
		if named || inList || previous == "-H" && header.MatchString(word) {
			spans[i] = spanOf(word, 0, len(word))
		} else {
			spans[i] = inWord(word, scriptFlag.MatchString(previous))
		}
		previous = word
	}
	return spans
}

var (
	likeScript = regexp.MustCompile(`\s--?[A-Za-z]|\s.*\{port\}`)
	likeJSON   = regexp.MustCompile(`^\s*(?:[\w.-]+=)?[\[{][\s\[{]*"`)
)

// inWord returns the secrets in one argument or value. Only a script's assignments end at a space.
func inWord(text string, script bool) []span {
	spans := slices.Concat(inFields(text), submatches(selfEvident, text))
	switch {
	case likeJSON.MatchString(text):
		return append(spans, inTokens(text, jsonString)...)
	case !script && !likeScript.MatchString(text):
		spans = slices.Concat(spans, inQueries(text), inAssignments(text))
		if !strings.ContainsAny(text, " \t\n") {
			return spans
		}
	}
	return append(spans, inTokens(text, shellToken)...)
}

const quoted = `"(?:[^"\\]|\\.)*"|'[^']*'`

var (
	// field matches the value in a JSON object's "name": value, or in a header's or YAML's line.
	field = regexp.MustCompile(`(?im)` + valueWords + `["']?\s*:\s*(` + quoted + `|[\[{](?:` + quoted + `|[^\]}"'])*)|` +
		`(?:^[ \t]*|=)[\w-]*` + valueWords + `:[ \t]*([^\s/"'{].*)`)
	fieldText = regexp.MustCompile(`(` + quoted + `)(\s*:)?`)
)

func inFields(text string) (spans []span) {
	for _, value := range submatches(field, text) {
		texts := fieldText.FindAllStringSubmatchIndex(value.value, -1)
		if !strings.ContainsAny(value.value[:1], `"'[{`) {
			spans = append(spans, value)
			continue
		}
		for _, at := range texts {
			if isKey := at[4] >= 0; !isKey {
				spans = append(spans, spanOf(text, value.from+at[2]+1, value.from+at[3]-1)...)
			}
		}
	}
	return spans
}

var (
	query       = regexp.MustCompile(`://[^\s?"']*(\?[^\s"']+)`)
	parameter   = regexp.MustCompile(`[?&#](?:([^=&#]*)=)?([^&#]*)`)
	publicQuery = regexp.MustCompile(`(?i)^(?:rev|revision|ref|version|versionid|download)$`) // these say which file is meant
)

func inQueries(text string) (spans []span) {
	for _, q := range submatches(query, text) {
		for _, at := range parameter.FindAllStringSubmatchIndex(q.value, -1) {
			if at[2] < 0 || !publicQuery.MatchString(q.value[at[2]:at[3]]) {
				spans = append(spans, spanOf(text, q.from+at[4], q.from+at[5])...)
			}
		}
	}
	return spans
}

var (
	assignment   = regexp.MustCompile(`://[^\s?]*\?\S*|([\w.-]+)=`) // a query is passed over
	nextVariable = regexp.MustCompile(`,[A-Z][A-Z\d_]{2,}=[^=]|$`)  // as in srun's --export
)

func inAssignments(text string) (spans []span) {
	for _, name := range submatches(assignment, text) {
		if from := name.to + len("="); namesValue(name.value) {
			spans = append(spans, spanOf(text, from, from+nextVariable.FindStringIndex(text[from:])[0])...)
		}
	}
	return spans
}

// submatches returns what the groups of pattern match in text.
func submatches(pattern *regexp.Regexp, text string) (spans []span) {
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		for at := range slices.Chunk(match[2:], 2) {
			if at[0] >= 0 {
				spans = append(spans, spanOf(text, at[0], at[1])...)
			}
		}
	}
	return spans
}

// In both patterns the group is a word. What else they match ends a command.
var (
	shellToken = regexp.MustCompile(`(?s)\\\n|\d*[<>]|[;&|()\n]|((?:` + quoted + `|\\[^\n]|[^\s;&|()<>\\])+)`)
	jsonString = regexp.MustCompile(`[:\]}]|("(?:[^"\\]|\\.)*")`)
)

// inTokens splits text into commands and their words, and returns the secrets of those as places in text.
func inTokens(text string, token *regexp.Regexp) (spans []span) {
	var words []string
	var offsets [][]int
	endCommand := func() {
		for i, found := range inArguments(words) {
			for _, s := range found {
				spans = append(spans, span{offsets[i][s.from], offsets[i][s.to-1] + 1, s.value})
			}
		}
		words, offsets = nil, nil
	}
	for _, at := range token.FindAllStringSubmatchIndex(text, -1) {
		switch {
		case at[2] >= 0:
			word, places := unquote(text, at[2], at[3])
			if word == text { // nothing is left to take apart
				return slices.Concat(inQueries(text), inAssignments(text))
			}
			words, offsets = append(words, word), append(offsets, places)
		case text[at[0]] != '\\': // which continues a line
			endCommand()
		}
	}
	endCommand()
	return spans
}

// unquote returns text[from:to] as a shell reads it, and the offset in text of each of its bytes.
func unquote(text string, from, to int) (string, []int) {
	var word []byte
	var offsets []int
	var open byte
	for i := from; i < to; i++ {
		switch c := text[i]; {
		case open == 0 && (c == '"' || c == '\''):
			open = c
			continue
		case open != 0 && c == open:
			open = 0
			continue
		case c == '\\' && i+1 < to && (open == 0 || open == '"' && strings.IndexByte("\"\\$`", text[i+1]) >= 0):
			i++
		}
		word, offsets = append(word, text[i]), append(offsets, i)
	}
	return string(word), offsets
}

// words end the name of a flag, variable or field that holds a secret. "tokens" is not among them.
// A short word needs a separator before it, which spares the shell's PWD. One with other meanings also needs a variable's capitals.
const words = `(?:keys?|key[_-]id|token|secrets?|passw(?:or)?d|passphrase|credentials?|auth|authorization|cookie|signature|` +
	`[_-](?:pat|pwd|jwt)|(?-i:_(?:PASS|PW|CREDS|SAS|DSN)|(?:KEY|TOKEN)_\d+|(?:SECRET|PASSWORD)_\w+))`

// valueWords are those of a command, where -hft is llama.cpp's short form of --hf-token.
const valueWords = `(?:` + words + `|headers?|^-hft|(?:auth|api|access|bearer)[_-]tokens|connection[_-]?string)`

// keyShape matches the keys of well-known services.
const keyShape = `\b((?:sk-|hf_|gh[opsu]_|github_pat_|glpat-|nvapi-)[\w-]{16,})`

var (
	secretName = regexp.MustCompile(`(?i)` + words + `$`)
	valueName  = regexp.MustCompile(`(?i)` + valueWords + `$`)
	// ordinaryName matches switches, and the tokens of a model's vocabulary.
	ordinaryName = regexp.MustCompile(`(?i)^--(?:no|disable|enable)-|(?:^|[_.-])(?:bos|eos|pad|unk|sep|stop|per)[_-]token$`)
	// selfEvident matches the secrets that need no name.
	selfEvident = regexp.MustCompile(`(?i)\bbearer\s+([^\s"',;]+)|://([^/\s"]+|[^/\s":]+:[^\d\s"{/][^\s"?]*)@|` + keyShape)
	// inProse matches a secret in a text that is no command.
	inProse = regexp.MustCompile(`(?i)` + strings.Join([]string{
		words + `"\s*:\s*"((?:[^"\\]|\\.)+)"`,
		`(?:` + words + `=|(?:^|\s)--?[\w-]*` + words + `\s+|\bbearer\s+)["']?([^\s"'&]+)`,
		`://([^/\s"]+)@`,
		keyShape,
	}, "|"))
)

// IsName reports whether a field of this name holds a secret.
func IsName(name string) bool { return secretName.MatchString(name) }

// namesValue is [IsName] for the flags and variables of a command.
func namesValue(name string) bool {
	return valueName.MatchString(name) && !ordinaryName.MatchString(name)
}

// InVariable returns the secrets in the value of an environment variable: all of it if the name is a secret's, and else what looks so.
func InVariable(name, value string) plain.Secrets {
	if namesValue(name) {
		return parts(value)
	}
	_, secrets := Mask(value)
	return secrets
}

// Mask replaces what looks secret in free text, and returns what it took out.
func Mask(text string) (string, plain.Secrets) {
	spans := submatches(inProse, text)
	secrets := plain.Each(spans, func(s span) string { return s.value })
	return replace(text, spans), secrets
}
