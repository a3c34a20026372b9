// Package text prints a document for a terminal.
package text

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Document returns the answer, the evidence, the terms, the caveats, and last the line that scripts look for, with the problems.
func Document(d *document.Document) string {
	var parts, closings, terms []string
	for _, a := range d.Answers {
		parts = append(parts, Prose(a.String()), Prose(a.Causes...))
		closing := Prose(a.Caveats...)
		if a.Closing != "" {
			closing += plain.Line(a.Word()+": "+a.Closing) + "\n"
		}
		closings = append(closings, closing+Prose(a.Problems...))
	}
	blocks := lo.FlatMap(d.Sections, func(section document.Section, _ int) []document.Block { return section.Blocks })
	parts = append(parts, Blocks(blocks...))
	for _, term := range d.Terms { // as many whole sentences to a line as fit
		if i := slices.IndexFunc(terms, func(line string) bool { return len(line)+1+len(term.Meaning) <= plain.Width }); i >= 0 {
			terms[i] += " " + term.Meaning
		} else {
			terms = append(terms, term.Meaning)
		}
	}
	return spaced(slices.Concat(parts, []string{Prose(terms...)}, closings))
}

// Blocks returns some blocks with a blank line between them, unless both are lists. A command stays in one line, so that it can be copied.
func Blocks(blocks ...document.Block) string {
	var parts []string
	for i, b := range blocks {
		var part string
		if b.Heading != "" {
			part = Prose(b.Heading)
		}
		if len(b.Table.Rows) > 0 {
			part += b.Table.String()
		}
		for _, p := range b.Text {
			if p.Command == "" {
				part += Prose(p.Text)
			} else {
				part += plain.Line(p.Text+" "+p.Command) + "\n"
			}
		}
		rest := Prose(b.List...) + Prose(b.Notes...)
		if part == "" && i > 0 && b.List != nil && blocks[i-1].List != nil {
			parts[len(parts)-1] += rest
		} else {
			parts = append(parts, part+rest)
		}
	}
	return spaced(parts)
}

// Prose returns paragraphs, each ended by a line break. An indented one is a quotation in which spaces matter, and is not wrapped.
func Prose(paragraphs ...string) string {
	var b strings.Builder
	for _, p := range paragraphs {
		if strings.HasPrefix(p, " ") {
			b.WriteString(plain.Line(p) + "\n")
		} else {
			b.WriteString(plain.Wrap(p, plain.Width) + "\n")
		}
	}
	return b.String()
}

func spaced(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}
