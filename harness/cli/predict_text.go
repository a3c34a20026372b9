package cli

import (
	"fmt"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

func capacityLines(all []fitted) (lines string) {
	for _, f := range all {
		if c := f.Capacity; c != nil {
			line := fmt.Sprintf("Predicted capacity of %s: %s/s", f.config.Name, plain.Figure(c.Rate))
			if c.AtLeast {
				line += " or more, since the trace is too short to judge a higher rate"
			}
			if c.Extrapolated != nil {
				line += ", extrapolated: " + strings.Join(c.Extrapolated, "; ")
			}
			lines += text.Prose(line + ".")
		}
	}
	if lines != "" {
		lines += "\n"
	}
	return lines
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
