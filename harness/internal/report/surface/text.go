package surface

import (
	"fmt"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// workload describes the requests of a load.
func (c Contract) workload() string {
	load := fmt.Sprintf("%d tokens in, %d out", c.InputTokens, c.OutputTokens)
	if c.InputTokens == 0 || c.OutputTokens == 0 {
		load = "varied lengths"
	}
	if c.SLO.NonGenerative && c.Workload != "" {
		load = c.Workload
	} else if c.Workload != "" {
		load += " (" + c.Workload + ")"
	}
	if c.PrefixCaching {
		load += ", with prefix caching"
	}
	if c.Requests > 0 {
		load += ", " + plain.Count(c.Requests, "request") + " a load"
	}
	return load
}

// limits words some limits by their effect, so that 1256ms equals 1s+125us/token at 2048 tokens.
func (c Contract) limits(of slo.Limits) string {
	var limits []string
	for m, limit := range of {
		metric := slo.Metrics[c.SLO.NameOf(slo.Metric(m))]
		switch {
		case limit.IsZero():
		case limit.PerToken != 0 && c.InputTokens == 0, !metric.Streamed:
			limits = append(limits, metric.Name+" "+limit.String())
		default:
			limits = append(limits, metric.Name+" "+plain.Number(float64(limit.For(c.InputTokens)))+" ms")
		}
	}
	return plain.List(limits)
}
