package surface

import (
	"fmt"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// String states the load and the SLO, tiers apart, in two lines.
func (c Contract) String() string {
	load := fmt.Sprintf("%d tokens in, %d out", c.InputTokens, c.OutputTokens)
	if c.InputTokens == 0 || c.OutputTokens == 0 {
		load = "varied lengths"
	}
	if c.SLO.NonGenerative && c.Workload != "" {
		load = plain.Line(c.Workload)
	} else if c.Workload != "" {
		load += " (" + plain.Line(c.Workload) + ")"
	}
	if c.PrefixCaching {
		load += ", with prefix caching"
	}
	if c.Requests > 0 {
		load += ", " + plain.Count(c.Requests, "request") + " a load"
	}
	if c.Predicted {
		load = "predicted, " + load
	} else if c.Simulated {
		load = "simulated, " + load
	}
	var rates []string
	for _, rate := range c.Rates {
		rates = append(rates, plain.Short(rate))
	}
	terms := plain.Short(100*c.SLO.PassRate) + "% of requests must succeed"
	if limits := c.limits(c.untiered()); limits != "" {
		terms += " within " + limits
	}
	for _, class := range c.SLO.Classes {
		if limits := c.limits(class.Limits); limits != "" {
			terms += "; class " + plain.Line(class.Name) + " has " + limits
		}
	}
	return "Load: " + load + ", at " + strings.Join(rates, ", ") + " requests/s.\nSLO: " + terms + "."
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

// untiered returns the limits that all tiers share.
func (c Contract) untiered() slo.Limits { return c.SLO.Impose(slo.TPOT, slo.Limit{}).Limits }
