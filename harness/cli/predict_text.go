package cli

import (
	"fmt"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func capacityLines(all []fitted) (text string) {
	for _, f := range all {
		if c := f.Capacity; c != nil {
			line := fmt.Sprintf("Predicted capacity of %s: %s/s", f.config.Name, plain.Figure(c.Rate))
			if c.AtLeast {
				line += " or more, since the trace is too short to judge a higher rate"
			}
			if c.Extrapolated != nil {
				line += ", extrapolated: " + strings.Join(c.Extrapolated, "; ")
			}
			text += report.Prose(line + ".")
		}
	}
	if text != "" {
		text += "\n"
	}
	return text
}

// errorTable states how well each model predicted the loads that were left out of its fit.
func errorTable(all []fitted) string {
	t := plain.Table{Header: []string{"config", "loads", "TPOT", "worst", "TTFT", "worst"}}
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	for _, f := range all {
		e := f.Model.HeldOut
		t.Add(f.config.Name, fmt.Sprint(f.Model.Loads), percent(e.TPOT), percent(e.WorstTPOT), percent(e.TTFT), percent(e.WorstTTFT))
	}
	return "How far the model missed the medians of loads that were left out of its fit, typically and at worst:\n" + t.String()
}

func predictedTable(s *surface.Surface, all []fitted) string {
	t := plain.Table{Header: []string{"config", "req/s", "TTFT p50", "p95", "TPOT p50", "p95", "passed", "predicted", "range"}}
	for _, f := range all {
		for _, l := range verdict.Loads(s.Run, f.config.Name) {
			sum, extent := l.Summary, "within"
			if s.Extrapolated(f.config.Name, l.Rate) {
				extent = "extrapolated"
			}
			t.Add(f.config.Name, plain.Short(l.Rate), sum.TTFT.P50.Number(), sum.TTFT.P95.Number(), sum.TPOT.P50.Number(), sum.TPOT.P95.Number(),
				fmt.Sprintf("%.0f%%", 100*sum.Tiers[0].PassRate), string(l.Verdict()), extent)
		}
	}
	return "Each predicted load, with times in ms, judged under " + s.Ranking.Tiers[0].String() + ":\n" + t.String()
}
