// Package markdown prints a document in GitHub's dialect of Markdown.
package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Document returns the answer with its causes, problems and caveats, and then every section.
// A document with a digest shows only that below the answer, folds the rest, and fits a comment on a pull request.
func Document(d *document.Document) string {
	var opening, parts []string
	for _, a := range d.Answers {
		opening = []string{"# " + line(a.Title+": "+a.Outcome), line(a.String())}
		if d.Digest == nil {
			parts = append(parts, opening...)
		}
		parts = append(parts, section("Why", document.Block{List: a.Causes})...)
		parts = append(parts, section("Problems", document.Block{List: a.Problems})...)
		parts = append(parts, section("What the verdict does not cover", document.Block{List: a.Caveats})...)
	}
	for _, s := range d.Sections {
		parts = append(parts, section(s.Title, s.Blocks...)...)
	}
	terms := plain.Each(d.Terms, func(t document.Term) string { return t.Meaning })
	parts = append(parts, section("Terms", document.Block{List: terms})...)
	if d.Digest != nil {
		return comment(opening, *d.Digest, parts)
	}
	return strings.Join(parts, "\n")
}

// marker matches the start of a line that would make it a heading, a list or a rule.
var marker = regexp.MustCompile(`^\s*(?:[#+=-]|\d+[.)](?:\s|$))`)

func line(text string) string {
	return marker.ReplaceAllStringFunc(strings.TrimLeft(plain.Markdown(text), " "), func(start string) string {
		at := strings.IndexAny(start, "#+=-.)")
		return start[:at] + `\` + start[at:]
	}) + "\n"
}

func list(items []string) string {
	return strings.Join(plain.Each(items, func(item string) string { return "- " + line(item) }), "")
}

// section returns the paragraphs of a section, and none if it is empty.
func section(title string, blocks ...document.Block) (parts []string) {
	for _, b := range blocks {
		if b.Heading != "" {
			parts = append(parts, "### "+line(b.Heading))
		}
		if len(b.Table.Rows) > 0 {
			parts = append(parts, b.Table.Markdown())
		}
		texts := plain.Each(b.Text, func(p document.Paragraph) string { return strings.TrimSpace(p.Text + " " + p.Command) })
		if items := slices.Concat(texts, b.List, b.Notes); len(items) > 0 {
			parts = append(parts, list(items))
		}
	}
	if parts == nil {
		return nil
	}
	return slices.Insert(parts, 0, "## "+line(title))
}
