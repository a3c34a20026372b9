package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// tooShortMark follows the verdict of a load that may or may not be sustained.
const tooShortMark = "*"

// LoadTable returns a row for each load.
func LoadTable(run *result.Run, loads []*result.Load) plain.Table {
	if OnlyNonGenerative(loads) {
		return pooledTable(run, loads)
	}
	var tiers []result.Tier // every one that some load has
	streamed, unstreamed := false, false
	for _, l := range loads {
		if l.Summary == nil {
			continue
		}
		streamed, unstreamed = streamed || l.Summary.Replies == nil, unstreamed || l.Summary.Replies != nil
		for _, tier := range l.Summary.Tiers {
			if tierIndex(tiers, tier) < 0 {
				tiers = append(tiers, tier)
			}
		}
	}
	if unstreamed && !streamed {
		return replyTable(run, loads)
	}
	t := plain.Table{Header: []string{"load", "req/s", "TTFT p50/95/99 ms", "TPOT p50/95/99 ms", "tok/s", "failed"}}
	for _, tier := range tiers {
		name := "pass"
		if tier.TPOT.Present() {
			name += "@" + tier.TPOT.Number() + "ms"
		}
		t.Header = append(t.Header, name)
	}
	t.Header = append(t.Header, "goodput", "verdict")
	for _, l := range loads {
		row := make([]string, len(t.Header))
		row[0], row[len(row)-1] = LoadLabel(run, l), verdictCell(l)
		if s := l.Summary; s != nil {
			copy(row[1:], []string{plain.Figure(s.AchievedRate), Percentiles(s.TTFT), Percentiles(s.TPOT), plain.Figure(s.OutputRate), strconv.Itoa(s.Failed)})
			for _, tier := range s.Tiers {
				row[6+tierIndex(tiers, tier)] = passCell(tier)
			}
			row[len(row)-2] = plain.Figure(s.Tiers[0].Goodput)
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func verdictCell(l *result.Load) string {
	if l.TooShort() {
		return string(l.Verdict()) + tooShortMark
	}
	return string(l.Verdict())
}

func passCell(tier result.Tier) string {
	if tier.Doubt != nil {
		return Percent(tier.PassRate) + "?"
	}
	return Percent(tier.PassRate)
}

func tierIndex(tiers []result.Tier, tier result.Tier) int {
	return slices.IndexFunc(tiers, func(t result.Tier) bool { return t.TPOT.Or(0) == tier.TPOT.Or(0) })
}

// replyTable is the load table of unstreamed requests.
func replyTable(run *result.Run, loads []*result.Load) plain.Table {
	t := plain.Table{Header: []string{"load", "request p50 ms", "end-to-end tok/s", "server prefill tok/s", "server decode tok/s", "verdict"}}
	for _, l := range loads {
		row := []string{LoadLabel(run, l), "", "", "", "", string(l.Verdict())}
		if l.Summary != nil {
			r := l.Summary.Replies
			copy(row[1:], []string{l.Summary.E2E.P50.Number(), plain.Figure(r.EndToEndRate), optional(r.PrefillRate), optional(r.DecodeRate)})
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// CapacityTable returns a row for each search, the most per GPU first.
func CapacityTable(run *result.Run) plain.Table {
	t := plain.Table{Header: []string{"config", "req/s", "per GPU", "passed", "bound above", "probes", "time"}}
	for _, c := range byRatePerGPU(run.Capacity) {
		rate, perGPU := "-", "-"
		if c.Known() {
			rate, perGPU = plain.Figure(c.Rate), plain.Figure(c.RatePerGPU)
		}
		t.Add(c.Config, rate, perGPU, optional(c.Lower), optional(c.Upper), strconv.Itoa(len(c.Probes)), Time(c.Elapsed))
	}
	return t
}

func byRatePerGPU(searches []result.Capacity) []result.Capacity {
	return slices.SortedStableFunc(slices.Values(searches), func(a, b result.Capacity) int { return cmp.Compare(b.RatePerGPU, a.RatePerGPU) })
}

// PredictedTable returns a row for each config that was only predicted, the most per GPU first.
func PredictedTable(run *result.Run) plain.Table {
	configs := slices.DeleteFunc(slices.Clone(run.Configs), func(c *result.Config) bool { return c.Predicted == nil })
	slices.SortStableFunc(configs, func(a, b *result.Config) int { return cmp.Compare(b.Predicted.Rate/b.GPUs, a.Predicted.Rate/a.GPUs) })
	t := plain.Table{Header: []string{"not measured", "predicted req/s", "per GPU", "predicted from"}}
	for _, c := range configs {
		t.Add(c.Name, plain.Figure(c.Predicted.Rate), plain.Figure(c.Predicted.Rate/c.GPUs), c.Predicted.From)
	}
	return t
}

// LoadLabel names a load, with its config and trial where a run has several.
func LoadLabel(run *result.Run, l *result.Load) string {
	label := l.Name
	if run.Settings.Named() || len(run.Configs) > 1 {
		label = l.Config + "/" + label
	}
	if l.Trial > 1 {
		label += fmt.Sprintf(" #%d", l.Trial)
	}
	return label
}

// Percentiles formats p50, p95 and p99 for one cell.
func Percentiles(s result.Spread) string {
	if !s.P50.Present() {
		return "-"
	}
	return s.P50.Number() + "/" + s.P95.Number() + "/" + s.P99.Number()
}
