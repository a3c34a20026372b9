// Package html writes report.html: one file that needs no network and no JavaScript.
//
// Each concern turns the sources into a section of plain values, and
// html/template turns those into markup, so no text from outside is ever
// spliced into it. Like package report, it decides nothing about a run.
//
// Charts are inline SVG whose positions are percentages and whose colours come
// from the style sheet. That lets one drawing fit any width, in light and dark,
// with text of a constant size, which libraries that draw in pixels do not give.
package html

import (
	"bufio"
	"embed"
	"errors"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// FileName is what a report is called in a run directory.
const FileName = "report.html"

// signature opens every report, and its version is that of the format.
const signature = "<!doctype html>\n<!-- slobench-report-v"

//go:embed templates
var templates embed.FS

// A document is the whole page.
type document struct {
	Title     string
	Simulated string // the banner; empty if nothing was
	Mixed     bool   // only some sources were simulated
	Tally     string // sums up the verdicts, if there are several
	Verdicts  []card
	Passes    []card // further verdicts, which are folded
	Caution   string // why overlaid sources may not be comparable
	Sections  []section
}

// A section is left out if it has no blocks.
type section struct {
	ID, Title, Intro string
	Blocks           []block
}

// A block shows those of its parts that are set, in this order.
type block struct {
	Half   bool // it shares a wide screen with its neighbour
	Folded bool // only the heading shows until it is opened

	Heading string
	Lead    []paragraph
	Key     []keyEntry
	Charts  []chart
	Strips  *strips
	Grid    *grid
	Table   *table
	List    []string
	After   []paragraph
	Notes   []string
}

// A paragraph is some text, and perhaps a command to copy.
type paragraph struct{ Text, Command string }

// paragraphs sets apart whichever of the commands ends a line.
func paragraphs(lines []string, commands ...string) (out []paragraph) {
	for _, line := range lines {
		p := paragraph{Text: line}
		for _, command := range commands {
			if text, found := strings.CutSuffix(line, command); found && command != "" {
				p = paragraph{text, command}
			}
		}
		out = append(out, p)
	}
	return out
}

// A Source is one of the runs on a page. Only the last elements of its path are shown, to tell overlaid sources apart.
type Source struct {
	result.Source
	Surface *surface.Surface // set if the run is no more than what a surface holds
	// GPUHourPrice, if above 0, replaces the price in the run's settings.
	GPUHourPrice float64
}

// Write writes the report of the sources, overlaid if there are several. It
// takes a run in any state, and holds a bounded number of its records at once.
func Write(w io.Writer, sources ...Source) error {
	doc, err := compose(sources)
	if err != nil {
		return err
	}
	return doc.render(w)
}

// IsReport reports whether r starts as the files of [Write] do.
func IsReport(r io.Reader) bool {
	start := make([]byte, len(signature))
	_, err := io.ReadFull(r, start)
	return err == nil && string(start) == signature
}

func compose(sources []Source) (*document, error) {
	if len(sources) == 0 || slices.ContainsFunc(sources, func(s Source) bool { return s.Run == nil }) {
		return nil, errors.New("a report needs a run or a surface")
	}
	subjects := newSubjects(sources)
	timelines, err := timelineSection(subjects)
	if err != nil {
		return nil, err
	}
	var all []*series
	for _, s := range subjects {
		all = append(all, s.series...)
	}
	doc := headOf(subjects)
	changes, outputs := gateSection(subjects), outputSection(subjects)
	if slices.ContainsFunc(subjects, outputsDecide) {
		changes, outputs = outputs, changes
	}
	doc.Sections = slices.DeleteFunc([]section{
		// What the answer rests on, and what could overturn it.
		changes, outputs, capacitySection(subjects), rankingSection(subjects), resultSection(subjects), failureSection(all), doubtSection(subjects),
		// The rest, from the whole down to single requests.
		costSection(all), latencySection(all), gridSection(all), groupSection(subjects), sessionSection(subjects), throughputSection(all),
		timelines, loadSection(subjects), setupSection(subjects),
	}, func(s section) bool { return len(s.Blocks) == 0 })
	return doc, nil
}

func (d *document) render(w io.Writer) error {
	t, err := template.New("").Funcs(template.FuncMap{"more": more}).ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	var markup strings.Builder
	if err := t.ExecuteTemplate(&markup, "page.html", d); err != nil {
		return err
	}
	_, body, _ := strings.Cut(markup.String(), "<body>")
	if err := t.ExecuteTemplate(&markup, "end", termsOf(body)); err != nil {
		return err
	}
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	_, _ = out.WriteString(signature + "1 -->\n")
	// The template has escaped markup. Control and direction characters are spelled out here, for all text at once.
	for line := range strings.Lines(markup.String()) {
		line = strings.TrimSpace(plain.Line(line))
		if line != "" {
			_, _ = out.WriteString(line + "\n")
		}
	}
	return out.Flush()
}
