package legacy

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Timings is the markdown-row format: a server-timings run, summed up in a row for a README.
type Timings struct {
	Schema string `json:"schema"`
	Outcome
	Simulated bool        `json:"simulated"`
	Notes     []string    `json:"notes,omitempty"`
	Runs      []timedRun  `json:"runs"`
	Summary   *timingsSum `json:"summary,omitempty"` // with Row, only for a whole measurement
	LastReply string      `json:"last_reply,omitempty"`
	Row       string      `json:"row,omitempty"`
}

type timedRun struct {
	Index int    `json:"index"` // from 1
	Error string `json:"error,omitempty"`
	*figures
}

// figures are those of one successful run, or their means. The rates are the server's own.
type figures struct {
	PromptTokens    float64 `json:"prompt_tokens"`
	GeneratedTokens float64 `json:"generated_tokens"`
	PromptRate      float64 `json:"prompt_per_second"`
	GenerationRate  float64 `json:"predicted_per_second"`
	GenerationMs    float64 `json:"predicted_ms"`
	RoundTripMs     float64 `json:"round_trip_ms"`
}

type timingsSum struct {
	Mean       figures `json:"mean"`
	Slowest    float64 `json:"predicted_per_second_min"`
	Fastest    float64 `json:"predicted_per_second_max"`
	ClientRate float64 `json:"client_tokens_per_second"` // all generated tokens over all round trips
}

// ReadTimings returns the figures of a server-timings run. Empty labels are detected where they can be.
func ReadTimings(sel Selection, labels Labels, withReply bool) (*Timings, error) {
	t, err := open(sel, result.ServerTimingsSuite)
	if err != nil {
		return nil, err
	}
	l := t.at(1)
	l.reject(checkTimings)
	doc := &Timings{Schema: "slobench-timings-v1", Outcome: t.outcome(l), Simulated: t.simulated(), Notes: l.notes(), Runs: []timedRun{}}
	for _, r := range l.measured {
		if !r.OK() {
			doc.Runs = append(doc.Runs, timedRun{Index: r.Index + 1, Error: string(r.Status) + ": " + r.Error})
			continue
		}
		doc.Runs = append(doc.Runs, timedRun{Index: r.Index + 1, figures: &figures{
			PromptTokens: float64(r.InputTokens), PromptRate: perSecond(r.ServerPrefillTokens, r.ServerPrefill),
			GeneratedTokens: float64(r.OutputTokens), GenerationRate: perSecond(r.ServerDecodeTokens, r.ServerDecode),
			GenerationMs: float64(r.ServerDecode), RoundTripMs: float64(r.E2E),
		}})
		if withReply {
			doc.LastReply = r.Reply
		}
	}
	if doc.Status != Passed {
		return doc, nil
	}
	detected := t.detect(labels, l)
	if detected.HostCPU != labels.HostCPU {
		doc.Notes = append(doc.Notes, "the host CPU is this machine's; set --host-cpu if the run was made elsewhere or through a tunnel")
	}
	doc.Summary = sumUp(doc.Runs)
	doc.Row = detected.row(doc.Summary)
	return doc, nil
}

// checkTimings fails a reply whose timings give no rate. Runs of the first release stored those as successes.
func checkTimings(r *record.Request) (record.Status, string) {
	if status, cause := r.CheckTimings(); status != record.OK {
		return status, cause
	}
	return checkCounts(r)
}

func sumUp(runs []timedRun) *timingsSum {
	s := &timingsSum{Slowest: runs[0].GenerationRate}
	m, n := &s.Mean, float64(len(runs))
	for _, r := range runs {
		m.PromptTokens += r.PromptTokens
		m.GeneratedTokens += r.GeneratedTokens
		m.PromptRate += r.PromptRate
		m.GenerationRate += r.GenerationRate
		m.GenerationMs += r.GenerationMs
		m.RoundTripMs += r.RoundTripMs
		s.Slowest, s.Fastest = min(s.Slowest, r.GenerationRate), max(s.Fastest, r.GenerationRate)
	}
	s.ClientRate = 1000 * m.GeneratedTokens / m.RoundTripMs
	*m = figures{m.PromptTokens / n, m.GeneratedTokens / n, m.PromptRate / n, m.GenerationRate / n, m.GenerationMs / n, m.RoundTripMs / n}
	return s
}

// String returns t for a terminal. Its last line is the row, or says why there is none.
func (t *Timings) String() string {
	var b strings.Builder
	if t.Simulated {
		b.WriteString("Simulated: these are not a real server's figures.\n\n")
	}
	table := plain.Table{Header: []string{
		"run", "prompt tokens", "prompt tok/s", "generated tokens", "generation tok/s", "generation ms", "round trip ms",
	}}
	var remarks []string
	for _, r := range t.Runs {
		if r.figures == nil {
			table.Add(strconv.Itoa(r.Index), "-", "-", "-", "-", "-", "-")
			remarks = append(remarks, fmt.Sprintf("Run %d failed with %s", r.Index, r.Error))
		} else {
			table.Add(r.cells(strconv.Itoa(r.Index), 0)...)
		}
	}
	if s := t.Summary; s != nil {
		table.Add(s.Mean.cells("mean", 1)...)
		remarks = append(remarks, fmt.Sprintf("Generation rate: %.2f-%.2f tok/s", s.Slowest, s.Fastest),
			fmt.Sprintf("Client-side rate: %.2f tok/s (all generated tokens over all round trips)", s.ClientRate))
	}
	for _, note := range t.Notes {
		remarks = append(remarks, "Note: "+note)
	}
	if t.LastReply != "" {
		remarks = append(remarks, "", "Last reply:")
		for line := range strings.Lines(t.LastReply) {
			remarks = append(remarks, "> "+strings.TrimRight(line, "\r\n"))
		}
	}
	if len(t.Runs) > 0 {
		b.WriteString(table.String() + "\n")
	}
	if len(remarks) > 0 {
		remarks = append(remarks, "")
	}
	last := cmp.Or(t.Row, "No row: "+t.Problem)
	for _, line := range append(remarks, last) {
		b.WriteString(plain.Line(line) + "\n")
	}
	return b.String()
}

// cells returns f as a line of the table, with the given decimals in its token counts.
func (f *figures) cells(name string, decimals int) []string {
	fixed := func(v float64, decimals int) string { return strconv.FormatFloat(v, 'f', decimals, 64) }
	return []string{
		name, fixed(f.PromptTokens, decimals), fixed(f.PromptRate, 2), fixed(f.GeneratedTokens, decimals),
		fixed(f.GenerationRate, 2), fixed(f.GenerationMs, 1), fixed(f.RoundTripMs, 1),
	}
}
