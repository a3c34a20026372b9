package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	// longestComment leaves some of GitHub's 65,536 characters for what a workflow adds. Like longestPart, it counts bytes.
	longestComment = 59_000
	// longestPart keeps one table from crowding out the sections after it.
	longestPart = 16_000

	fold, unfold = "<details><summary>Details</summary>\n", "</details>\n"
	cut          = "\n*The rest is left out here. The results' JSON has it all.*\n"
)

// comment puts the digest below the opening, and folds as much of the details as there is room for.
func comment(opening []string, digest document.Block, details []string) string {
	parts := append(opening, list(digest.List))
	if len(digest.Table.Rows) > 0 {
		parts = append(parts, digest.Table.Markdown())
	}
	parts = slices.Concat(parts, plain.Each(digest.Notes, line), []string{fold})
	parts = append(parts, plain.Each(details, func(part string) string { return within(part, longestPart) })...)
	whole := unlinked(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n"))
	return within(whole, longestComment) + "\n" + unfold
}

// within cuts text to the whole lines that fit in so many bytes, and says that it did.
func within(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return text[:strings.LastIndex(text[:most], "\n")+1] + cut
}

var (
	issue   = regexp.MustCompile(`(?i)(#|\bGH-)(\d)`)
	address = regexp.MustCompile(`(?i)://|\bwww\.`)
)

// unlinked keeps GitHub from making links of addresses, and references to issues of what looks like their numbers.
func unlinked(text string) string {
	text = issue.ReplaceAllString(text, "$1&zwnj;$2")
	return address.ReplaceAllStringFunc(text, func(start string) string {
		at := strings.IndexAny(start, ":.")
		return start[:at] + `\` + start[at:]
	})
}
