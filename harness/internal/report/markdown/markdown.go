// Package markdown prints a document in GitHub's dialect of Markdown.
package markdown

import (
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Document returns the answer with its problems and caveats, and then every section.
func Document(d *document.Document) string {
	var parts []string
	for _, a := range d.Answers {
		parts = append(parts, "# "+line(a.Title+": "+a.Outcome), line(a.String()))
		parts = append(parts, section("Problems", document.Block{List: a.Problems})...)
		parts = append(parts, section("What the verdict does not cover", document.Block{List: a.Caveats})...)
	}
	for _, s := range d.Sections {
		parts = append(parts, section(s.Title, s.Blocks...)...)
	}
	terms := plain.Each(d.Terms, func(t document.Term) string { return t.Meaning })
	return strings.Join(append(parts, section("Terms", document.Block{List: terms})...), "\n")
}

func line(text string) string { return plain.Markdown(text) + "\n" }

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
			parts = append(parts, "- "+strings.Join(plain.Each(items, line), "- "))
		}
	}
	if parts == nil {
		return nil
	}
	return slices.Insert(parts, 0, "## "+line(title))
}
