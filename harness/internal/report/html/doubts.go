package html

import (
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func doubtSection(subjects []*subject) section {
	sec := section{ID: "doubts", Title: "Doubts"}
	for _, s := range subjects {
		sec.Blocks = append(sec.Blocks, listBlocks(s.label, s.doubts())...)
	}
	return sec
}

// doubts returns what a reader should weigh before acting on the answer, the weightiest first.
func (s *subject) doubts() (lines []string) {
	if s.ranking != nil {
		lines = report.LoadFaults(s.Run, s.ranking)
		if len(s.Run.Configs) > 1 || s.Surface != nil { // otherwise the results mark what is unproven
			lines = append(lines, report.Cautions(s.Run, s.ranking)...)
		}
	}
	lines = append(lines, s.Run.Notes...)
	// The notes of later trials, and of loads that the run does not require, stay among the remarks.
	noted := map[result.Key]bool{}
	for _, l := range s.loads {
		key := result.Key{Config: l.Config, Load: l.Name}
		if !l.Required || l.Probe || !measured(l) || noted[key] {
			continue
		}
		for _, note := range l.Summary.Notes() {
			if !verdict.Harmless(l, note) {
				lines, noted[key] = append(lines, report.LoadLabel(s.Run, l)+": "+wording.Clause(note)), true
			}
		}
	}
	return append(lines, report.Timing(s.Run.Loads)...)
}

// openLines is the longest list that is not folded.
const openLines = 8

// listBlocks shows the first lines of a list, and folds the rest.
func listBlocks(heading string, lines []string) []block {
	switch {
	case len(lines) == 0:
		return nil
	case len(lines) <= openLines:
		return []block{{Heading: heading, List: lines}}
	}
	rest := lines[openLines-1:]
	return []block{{Heading: heading, List: lines[:openLines-1]}, {Heading: more(len(rest)), List: clip(rest, mostRows), Folded: true}}
}
