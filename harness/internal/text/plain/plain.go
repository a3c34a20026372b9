// Package plain keeps text from outside, such as model names and server
// messages, from acting as anything but text where it is shown or stored, and
// keeps secrets out of it. HTML is left to html/template.
package plain

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Line returns s as one line that is safe on a terminal and in a [Log]: line breaks
// and tabs become spaces, and other control and direction characters are spelled out.
func Line(s string) string {
	var b strings.Builder
	for _, r := range strings.ToValidUTF8(s, "\uFFFD") {
		switch {
		case unicode.IsSpace(r):
			b.WriteByte(' ')
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return Log(b.String())
}

// GitHub obeys "::name::" at the start of a line, after any space. Anywhere in a line it
// obeys "##[name]", as Azure Pipelines does "##vso[" and TeamCity "##teamcity[".
var (
	colonCommand = regexp.MustCompile(`(?m)^([\s\pZ]*:):(\pL)`)
	hashCommand  = regexp.MustCompile(`##(\w*\[)`)
)

// Log spells out one character of whatever a CI system would take for a command
// in its log. The text may have several lines, and JSON keeps its meaning.
func Log(s string) string {
	if !strings.Contains(s, "::") && !strings.Contains(s, "##") {
		return s
	}
	return hashCommand.ReplaceAllString(colonCommand.ReplaceAllString(s, `${1}\u003a$2`), `#\u0023$1`)
}

// Clip shortens s to at most n characters, the last of them an ellipsis.
func Clip(s string, n int) string {
	if runes := []rune(s); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return s
}

// Tail is [Clip] for a text whose end matters.
func Tail(s string, n int) string {
	if runes := []rune(s); len(runes) > n {
		return "…" + string(runes[len(runes)-n+1:])
	}
	return s
}

var markdown = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;",
)

var mention = regexp.MustCompile(`\B@\b|_@\b`)

// Markdown returns s as literal text for a Markdown sentence or table cell, in which GitHub finds nobody to notify.
func Markdown(s string) string {
	return mention.ReplaceAllString(markdown.Replace(Line(s)), "$0&zwnj;")
}

// CSV returns one line as a cell that no spreadsheet runs as a formula, not even one that splits cells at semicolons.
func CSV(s string) string {
	parts := strings.Split(s, ";")
	for i, part := range parts {
		bare := strings.TrimLeftFunc(part, func(r rune) bool { return r == '"' || unicode.IsSpace(r) })
		if strings.IndexAny(bare, "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

// FileName returns s as one portable path element. Different texts get different names.
func FileName(s string) string {
	name := strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-=", r)) {
			return r
		}
		return '_'
	}, s)
	const longest = 100
	name = strings.TrimLeft(name[:min(len(name), longest)], ".")
	if name == s && s != "" {
		return name
	}
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%s-%x", name, sum[:4])
}
