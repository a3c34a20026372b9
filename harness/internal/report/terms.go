package report

import (
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// glossary explains the columns whose heading starts in a certain way.
var glossary = []struct{ heading, meaning string }{
	{"TTFT p50", "TTFT is the time to the first token, and TPOT the time per token after it."},
	{"E2E p50", "E2E is the time from sending a request to the end of its reply."},
	{"TTFT p50", percentileTerm},
	{"E2E p50", percentileTerm},
	{"pass@", "pass@ is the share of requests that met the SLO (the latency limits) under that limit on TPOT."},
	{"goodput", "Goodput is the requests per second that met the SLO."},
	{"goodput", "A load is feasible if enough of its requests did."},
	{"end-to-end tok/s", "End-to-end tok/s is a reply's tokens over the whole time of its request, so it includes reading the prompt (prefill)."},
	{"bound above", "A probe is one load of the search. The capacity lies between the rate that passed and the bound above it."},
	{"bound above", "That bound failed, or is the most that the server can finish. The range is not a confidence interval."},
	{"corrected p", "ttft is the time to the first token, tpot the time per token after it, and slo-pass the share that met the SLO."},
	{"corrected p", "The interval holds the plausible sizes of the change, and the threshold is how much worse a metric may get."},
	{"corrected p", "The lower the corrected p, the less easily noise alone explains the change."},
}

const percentileTerm = "p50/95/99 are percentiles."

// Terms returns a sentence on each term that heads a column of the tables.
func Terms(tables ...plain.Table) (sentences []string) {
	for _, term := range glossary {
		if slices.ContainsFunc(tables, func(t plain.Table) bool {
			return len(t.Rows) > 0 && slices.ContainsFunc(t.Header, func(h string) bool { return strings.HasPrefix(h, term.heading) })
		}) {
			sentences = plain.AppendNew(sentences, term.meaning)
		}
	}
	return sentences
}

func tablesOf(blocks []block) (tables []plain.Table) {
	for _, b := range blocks {
		tables = append(tables, b.table)
	}
	return tables
}
