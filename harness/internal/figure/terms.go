package figure

import (
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Term is an entry of the glossary. Its meaning is in whole sentences, and can be shown without its name.
type Term struct{ Name, Meaning string }

const verdictHeading = "verdict"

// generalTerms are those that any report may use.
var generalTerms = []Term{
	{"SLO", "The SLO, or service level objective, is the limits on latency and the share of requests that must stay within all of them."},
	{"Load", "A load is one rate or concurrency, at which requests are sent and measured. A trial is one repeat of it."},
	{"Pass rate", passRate.Meaning},
	ttft.term(), tpot.term(), e2e.term(), stall.term(),
	{"Prefill, decode", "The server first reads the prompt (prefill), and then writes the reply (decode)."},
}

// headingTerms explain the parts of headings that are no figure of a load.
var headingTerms = []struct {
	part string
	Term
}{
	{"p50", Term{"p50, p95, p99", "p50/95/99 are percentiles."}},
	{"TTFT p95", ttft.term()}, {"TPOT p95", tpot.term()}, {"E2E p95", e2e.term()},
	{"pass@", Term{"pass@", "pass@ is the share of requests that met the SLO (the latency limits) under that limit on TPOT."}},
	{verdictHeading, Term{"Held", "A load held if enough of its requests met the SLO, and the server kept up."}},
	{"bound above", Term{"Probe",
		"A probe is one load of the search. The capacity lies between the rate that held and the bound above it, which is too much."}},
	{"corrected p", Term{"ttft, tpot, slo-pass",
		"ttft is the time to the first token, tpot the time per token after it, and slo-pass the share that met the SLO."}},
	{"corrected p", Term{"Interval, threshold",
		"The interval holds the plausible sizes of the change, and the threshold is how much worse a metric may get."}},
	{"corrected p", Term{"Corrected p", "The lower the corrected p, the less easily noise alone explains the change."}},
}

// verdictTerms explain the rarer words of a verdict column, which are their names.
var verdictTerms = []Term{
	{Word(result.Unsustained), "A load fell behind if enough requests met the SLO, but its backlog kept growing."},
	{Word(result.Infeasible) + excused, "An optional phase need not hold the SLO."},
	{Word(result.Doubtful), "A load is undecided if its measurement cannot be trusted, or if its time ran out before it showed " +
		"the long run. So is a pass rate with a question mark."},
	{Word(result.Verdict(result.Stopped)), "A stopped load was cut short, and has no verdict."},
	{Word(result.Verdict(result.Skipped)), "A skipped load was left out."},
	{Word(result.NotRun), "A load that was not run was never tried on that config."},
}

// Terms returns the general terms, and then those of the tables.
func Terms(tables ...plain.Table) []Term {
	return plain.AppendNew(generalTerms, ColumnTerms(tables...)...)
}

// ColumnTerms returns only the terms that the tables' headings and verdicts use, which is all that a screen has room for.
func ColumnTerms(tables ...plain.Table) (terms []Term) {
	for _, t := range tables {
		if len(t.Rows) == 0 {
			continue
		}
		for _, f := range slices.Concat(OfLoad, OfTier) {
			if f.Term != "" && slices.Contains(t.Header, f.Heading) {
				terms = plain.AppendNew(terms, f.term())
			}
		}
		for _, term := range headingTerms {
			if slices.ContainsFunc(t.Header, func(heading string) bool { return strings.Contains(heading, term.part) }) {
				terms = plain.AppendNew(terms, term.Term)
			}
		}
		column := slices.Index(t.Header, verdictHeading)
		for _, term := range verdictTerms {
			if column >= 0 && slices.ContainsFunc(t.Rows, func(row []string) bool { return row[column] == term.Name }) {
				terms = plain.AppendNew(terms, term)
			}
		}
	}
	return terms
}
