package predict

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// An edge is how a model at one end of its error differs, besides its cost.
type edge struct {
	first float64 // multiplies each TTFT, unless it is 0
	wary  bool    // a load that is crowded does not hold, and one that strays is slower
}

// edges returns the fastest and the slowest server that m's error leaves room for.
func (m Model) edges() (fast, slow Model) {
	pace := 1 + m.HeldOut.BoundTPOT
	first := max(1, (1+m.HeldOut.BoundTTFT)/pace)
	fast, slow = m, m
	fast.Cost, fast.edge = m.Cost.Times(1/pace), edge{first: 1 / first}
	slow.Cost, slow.edge = m.dearest().Times(pace), edge{first: first, wary: true}
	// Nothing shows what a sequence costs in a larger batch than was seen, and in a mixture of experts it costs far less.
	for len(fast.Cost.Decode) <= bits.Len(uint(max(m.Seen.Batch, 1)-1)) {
		fast.Cost.Decode = append(fast.Cost.Decode, lo.LastOrEmpty(fast.Cost.Decode))
	}
	fast.Cost.Decode = append(fast.Cost.Decode, 0)
	return fast, slow
}

// dearest returns m's cost with the most that batches of sizes which were not measured may take. Below the smallest that is its time.
// Between two, a step slows alike with each doubling, as it does in a mixture of experts.
func (m Model) dearest() batch.Cost {
	c := m.Cost
	c.Decode = append(slices.Clone(c.Decode), lo.LastOrEmpty(c.Decode))
	sizes := slices.Sorted(slices.Values(lo.Map(m.Each, func(r Range, _ int) int { return r.Batch })))
	for i, n := 0, 1; i+1 < len(c.Decode) && sizes != nil; i, n = i+1, 2*n {
		next, _ := slices.BinarySearch(sizes[:len(sizes)-1], n)
		most := m.Cost.Decoding(sizes[next])
		if next > 0 && n < sizes[next] {
			share := math.Log(float64(sizes[next])/float64(n)) / math.Log(float64(sizes[next])/float64(sizes[next-1]))
			most -= time.Duration(share * float64(most-m.Cost.Decoding(sizes[next-1])))
		}
		c.Decode[i] += (max(most, m.Cost.Decoding(n)) - c.Decoding(n)) / time.Duration(n-n/2)
	}
	return c
}

// stray returns the factor by which some calls' prompts are shorter or longer than any that were measured in so large a batch, or 1.
// A prompt's cost may be off by as much, since a cost of each request, of each token and of each pair of tokens can pass for one another.
func (m Model) stray(calls []call, size int) float64 {
	var seen Range
	for _, r := range m.Each {
		if margin*float64(r.Batch) >= float64(min(size, m.Seen.Batch)) {
			seen.extend(r)
		}
	}
	prompt := lo.MeanBy(calls, func(c call) float64 { return float64(c.Prompt - c.Cached) })
	return max(1, float64(seen.ShortestPrompt)/prompt, prompt/cmp.Or(float64(seen.LongestPrompt), prompt))
}

// crowded reports whether more ran at once than was ever measured, so that the server may have a limit which the model lacks.
func (p *Prediction) crowded() bool {
	return slices.ContainsFunc(p.Extrapolated, func(f result.Finding) bool { return f.Name == "batch" || f.Name == "held" })
}

// Predict is [Model.Play] with the model's error: a load is unsure unless its verdict is the same at both ends of that.
func (m Model) Predict(job traffic.Job, terms slo.SLO) (Prediction, error) {
	faster, slower := m.edges()
	p, err := m.Play(job, terms)
	if err != nil {
		return p, err
	}
	fast, fastErr := faster.Play(job, terms)
	slow, slowErr := slower.Play(job, terms)
	// Where a queue forms, a small error in the server's pace makes a large one in its latencies.
	stretch := func(end Prediction, metric slo.Metric, stated float64, wider func(x, y float64) float64) float64 {
		if ratio := float64(end.Summary.Spread(metric).P95 / p.Summary.Spread(metric).P95); ratio > 0 {
			return wider(stated, ratio)
		}
		return stated
	}
	ttft, tpot := 1+m.HeldOut.BoundTTFT, 1+m.HeldOut.BoundTPOT
	p.Margin = &result.Margin{
		Low:       result.Stretch{TTFT: stretch(fast, slo.TTFT, 1/ttft, math.Min), TPOT: stretch(fast, slo.TPOT, 1/tpot, math.Min)},
		High:      result.Stretch{TTFT: stretch(slow, slo.TTFT, ttft, math.Max), TPOT: stretch(slow, slo.TPOT, tpot, math.Max)},
		Sustained: result.TooShort,
	}
	switch own, worst := p.Summary.Sustained, slow.Summary.Sustained; {
	case own == result.FellBehind && fast.Summary.Sustained == own:
		p.Margin.Sustained = own
	case own != result.FellBehind && (worst == own || worst == result.KeptUp) && !p.crowded():
		p.Margin.Sustained = result.KeptUp
	}
	p.judge(terms)
	return p, errors.Join(fastErr, slowErr)
}

// CapacityRange is [Model.Capacity] with that at each end of the model's error.
func (m Model) CapacityRange(job traffic.Job, terms slo.SLO) (Capacity, error) {
	c, err := m.Capacity(job, terms)
	if err != nil {
		return c, err
	}
	faster, slower := m.edges()
	high, err := faster.Capacity(job, terms)
	low, _ := slower.Capacity(job, terms) // where it cannot tell, it has the highest rate that it showed to hold
	c.Low, c.High = min(low.Rate, c.Rate), max(high.Rate, c.Rate)
	return c, err
}
