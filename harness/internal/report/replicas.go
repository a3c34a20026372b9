package report

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
)

const replicasIntro = "Each row has one replica's share of a load, by its own metrics."

// replicas has the replicas of each load that is shown, or else of each config's last, without the figures that none of them gives.
func (s *subject) replicas() []doc.Block {
	ofFleet := func(l *result.Load, _ int) bool { return l.Metrics != nil && len(l.Metrics.Replicas) > 0 }
	loads := lo.Filter(s.shown, ofFleet)
	if len(loads) == 0 || !s.restsOnLoads() {
		loads = lo.Filter(s.loads, ofFleet)
		loads = lo.Filter(loads, func(l *result.Load, i int) bool {
			return !lo.ContainsBy(loads[i+1:], func(later *result.Load) bool { return later.Config == l.Config })
		})
	}
	var b doc.Block
	for _, l := range loads {
		m := l.Metrics
		for _, r := range m.Replicas {
			row := []string{s.loadLabel(l), r.Name, share(r.Requests, m.Requests), share(r.OutputTokens, m.OutputTokens),
				share(r.PrefixHitRate, new(1.0)), "-", "-", "-", "-"}
			if r.Waiting != nil {
				row[5], row[6] = fmt.Sprintf("%.1f", r.Waiting.Mean), fmt.Sprintf("%.0f", r.Waiting.Peak)
			}
			if r.KVUse != nil {
				row[7] = figure.Percent(r.KVUse.Peak)
			}
			if r.Resets+r.Gaps > 0 {
				row[8] = lo.Ternary(r.Resets > 0, "restarted", "not always read")
			}
			b.Table.Rows = append(b.Table.Rows, row)
		}
	}
	if len(b.Table.Rows) == 0 {
		return nil
	}
	b.Table.Header = []string{"load", "replica", "of requests", "of tokens", "cache hits", "mean queue", "peak queue", "peak KV", "note"}
	for column := len(b.Table.Header) - 1; column >= 0; column-- {
		if lo.EveryBy(b.Table.Rows, func(row []string) bool { return row[column] == "-" }) {
			b.Table = withoutColumn(b.Table, column)
		}
	}
	return []doc.Block{b}
}

func share(part, whole *float64) string {
	if part == nil || lo.FromPtr(whole) == 0 {
		return "-"
	}
	return figure.Percent(*part / *whole)
}
