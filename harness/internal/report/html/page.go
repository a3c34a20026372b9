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
	Verdicts  []card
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
	Key     []keyEntry
	Charts  []chart
	Strips  *strips
	Grid    *grid
	Table   *table
	Command string
	List    []string
	Notes   []string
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
	doc.Sections = slices.DeleteFunc([]section{
		gateSection(subjects), outputSection(subjects), capacitySection(subjects), latencySection(all), gridSection(all), rankingSection(subjects),
		costSection(all), throughputSection(all), timelines, sessionSection(subjects), groupSection(subjects), failureSection(all), loadSection(subjects), commandSection(subjects),
	}, func(s section) bool { return len(s.Blocks) == 0 })
	return doc, nil
}

func (d *document) render(w io.Writer) error {
	t, err := template.ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	var markup strings.Builder
	if err := t.ExecuteTemplate(&markup, "page.html", d); err != nil {
		return err
	}
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	_, _ = out.WriteString(signature + "1 -->\n")
	// The template has escaped markup. Control and direction characters are spelled out here, for all text at once.
	for line := range strings.Lines(markup.String()) {
		if line = strings.TrimSpace(plain.Line(line)); line != "" {
			_, _ = out.WriteString(line + "\n")
		}
	}
	return out.Flush()
}
