package html

import (
	"slices"
	"strings"
)

// A term is explained on every page that uses one of its spellings, which are in lower case and match no name of a variable.
type term struct {
	Name, Meaning string
	spellings     []string
}

func glossary() []term {
	return []term{
		{"SLO", "The service level objective: the limits on latency, and the share of requests that must stay within all of them.", []string{""}},
		{"TTFT", "The time to the first token of a reply.", []string{"ttft ", "ttft-"}},
		{"TPOT", "The time per output token after the first, averaged over one reply.", []string{"tpot ", "tpot-"}},
		{"E2E", "The time from sending a request to the end of its reply.", []string{"e2e ", "e2e-"}},
		{"Stall", "The longest pause in the middle of one reply.", []string{"stall-p", "stall ≤", "stalls:"}},
		{"Prefill, decode", "The server first reads the prompt (prefill), and then writes the reply (decode). End-to-end tok/s covers both.", []string{"prefill"}},
		{"p50, p95, p99", "Percentiles. Half of the requests were at least as fast as p50, and 95% at least as fast as p95.", []string{"p50", "p95", "p99"}},
		{"Load", "One rate or concurrency, at which requests are sent and measured.", []string{" load"}},
		{"Pass rate", "The share of a load's requests that met every limit. A request that failed counts as a miss.", []string{"pass rate", "pass@", "slo-pass"}},
		{"pass@", "The pass rate under that limit on TPOT. Each such limit is a tier.", []string{"pass@"}},
		{"Goodput", "The requests per second that met the SLO, over the whole time of the load.", []string{"goodput"}},
		{"Feasible", "Enough of the load's requests met the SLO.", []string{"feasible"}},
		{"Sustained", "The server kept up with the rate: its backlog of unfinished requests did not keep growing.", []string{"sustained"}},
		{"Probe", "One load that a search for the capacity tried.", []string{"probe "}},
		{"Bracket", "The range from the highest rate that held to the lowest that did not. It is what was tried, not a confidence interval.", []string{"two brackets", "the bracket"}},
		{"Baseline, candidate", "The version to compare with, and the new one that is judged against it.", []string{"baseline"}},
		{"Threshold", "How much worse a metric may get before that counts as a regression.", []string{"threshold"}},
		{"Interval", "The sizes of a change that are plausible, given the noise between trials.", []string{"; interval "}},
		{"Corrected p", "The lower it is, the less likely it is that noise alone made the change. It allows for the number of comparisons.", []string{"corrected p"}},
		{"Trial", "One repeat of a load.", []string{"trial"}},
	}
}

// termsOf returns the terms that a text uses.
func termsOf(text string) []term {
	text = strings.ToLower(text)
	return slices.DeleteFunc(glossary(), func(t term) bool {
		return !slices.ContainsFunc(t.spellings, func(s string) bool { return strings.Contains(text, s) })
	})
}

// gloss explains in one line the abbreviated latencies in a text, which a newcomer meets before any chart.
func gloss(text string) []string {
	var sentences []string
	for _, t := range termsOf(text) {
		if t.Name == "TTFT" || t.Name == "TPOT" || t.Name == "E2E" {
			sentences = append(sentences, t.Name+" is t"+strings.TrimPrefix(t.Meaning, "T"))
		}
	}
	if sentences == nil {
		return nil
	}
	return []string{strings.Join(sentences, " ")}
}
