package predict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// The limits on one predicted load, which keep it within seconds.
const (
	MaxRequests = 100_000
	maxTokens   = 100_000_000 // of output
	maxSeconds  = 1e9
	mostCounted = 16384 // of a load that grows
)

// A Prediction is how one load would go.
type Prediction struct {
	Records []record.Request // without their config, load and trial
	Summary result.Summary
	Job     traffic.Job // as it was scheduled
	Counted result.Span // of a load that grows
	// Extrapolated says in what ways the load lies outside those that were fitted, if any.
	Extrapolated []result.Finding
	Margin       *result.Margin // only [Model.Predict] sets it
}

// Play plays a load on the model, and judges it as if it had been measured.
// One that grows is played again at twice the length, until it shows the long run or its budget is spent.
func (m Model) Play(job traffic.Job, terms slo.SLO) (Prediction, error) {
	if !job.Grows() {
		return m.play(job.Scheduled(), terms)
	}
	lone := job
	lone.Requests, lone.Budget = 1, 0
	p, err := m.play(lone, terms)
	if err == nil {
		job = job.Paced(p.Summary.E2E.Mean.Or(0).Duration())
	}
	job.LeadIn = min(job.LeadIn, mostCounted/2)
	for looks, i := job.Looks(), 1; ; i++ {
		counted := min(looks[i]-job.LeadIn, mostCounted)
		p, err = m.play(block(job, counted, job.LeadIn), terms)
		decided := !slices.ContainsFunc(p.Summary.Tiers, func(t result.Tier) bool { return t.Unproven != nil })
		if err != nil || decided || i+1 == len(looks) || counted == mostCounted {
			return p, err
		}
	}
}

// block schedules so many arrivals that count, with a lead-in before them and as many after.
func block(job traffic.Job, counted, leadIn int) traffic.Job {
	job.Requests, job.LeadIn, job.Duration, job.Budget = counted, leadIn, 0, time.Nanosecond
	return job.Scheduled()
}

// play predicts all the arrivals of a scheduled job. If that grows, it has only one block.
func (m Model) play(job traffic.Job, terms slo.SLO) (p Prediction, err error) {
	p.Job = job
	if job.Grows() {
		p.Counted = result.Span{From: job.LeadIn, To: job.LeadIn + job.Requests}
	}
	expected := min(job.Requests+2*job.LeadIn, MaxRequests)
	calls, served := make([]call, 0, expected), make([]int, 0, expected) // served holds the record of each call
	p.Records = make([]record.Request, 0, expected)
	prefixes, tokens, shared := prefixes{}, 0, false
	for index, at := range job.Times() {
		script, failed := job.Script(0, index), false
		var last batch.Sequence
		for turn, asked := range script.Turns {
			history := asked.Carried(last.Prompt, last.Output)
			r := record.New()
			r.Index, r.Class, r.Status, r.Due = index, asked.Class, record.OK, record.Millis(1000*at)
			r.AskedInput, r.AskedOutput = asked.InputTokens, asked.OutputTokens
			r.InputTokens, r.OutputTokens = history+max(1, asked.Tokens()-asked.OutputTokens), max(1, asked.OutputTokens)
			c := call{Sequence: batch.Sequence{Prompt: r.InputTokens, Output: r.OutputTokens}, sent: traffic.Seconds(at)}
			reused := history
			if turn > 0 {
				c.follows, c.timed, c.sent = true, asked.Timed, script.Due(turn, c.sent, 0)
			}
			if history > 0 {
				r.AskedInput = 0
			} else if asked.Shared {
				reused = prefixes.add(asked)
			}
			r.Turn = script.Number(turn)
			shared = shared || reused > 0
			if m.Caches {
				c.Cached = min(reused, c.Prompt-1)
			}
			if asked.TTFTLimit > 0 {
				r.TTFTLimit = record.Of(asked.TTFTLimit)
			}
			last = c.Sequence
			switch {
			case asked.TooLong != "" || m.Limits.KVTokens > 0 && c.Prompt+c.Output > m.Limits.KVTokens:
				r.Status, r.Error, failed = record.OverContext, "it is larger than the KV pool", true
			case failed:
				r.Status, r.Error = record.Abandoned, "an earlier turn of the conversation failed"
			default:
				calls, served = append(calls, c), append(served, len(p.Records))
			}
			p.Records, tokens = append(p.Records, r), tokens+c.Output+c.Prompt/cmp.Or(m.Limits.MaxBatchedTokens, math.MaxInt)
		}
		if len(p.Records) > MaxRequests || tokens > maxTokens || at > maxSeconds {
			return p, fmt.Errorf("a predicted load may have up to %d requests and %d million output tokens, and last up to 30 years", MaxRequests,
				maxTokens/1_000_000)
		}
	}
	if len(calls) == 0 {
		return p, fmt.Errorf("no request fits the KV pool of %d tokens", m.Limits.KVTokens)
	}
	replay(m.Cost, m.Limits, calls, job.Concurrency)
	extent := extentOf(calls)
	if times := m.stray(calls, extent.Batch); m.edge.wary && times > 1 {
		dearer := m.Cost.Times(times)
		m.Each, m.Cost.Prefill, m.Cost.PromptDelay = nil, dearer.Prefill, dearer.PromptDelay
		return m.play(job, terms)
	}
	for i := range calls {
		r := &p.Records[served[i]]
		calls[i].fill(r)
		if m.edge.first > 0 {
			*r = result.Stretch{TTFT: m.edge.first, TPOT: 1}.Of(r)
		}
	}
	extent.StepTokens, extent.KVTokens = m.Limits.MaxBatchedTokens, m.Limits.KVTokens
	p.Extrapolated = m.Seen.beyond(extent)
	p.judge(terms)
	if shared && !m.Caches {
		p.Extrapolated = append(p.Extrapolated, result.Finding{Kind: result.HitsUnmeasured})
	}
	return p, nil
}

func (p *Prediction) judge(terms slo.SLO) {
	tally := verdict.NewTally(verdict.Terms{
		SLO: terms, OpenLoop: p.Job.OpenLoop(), Trace: p.Job.Speed > 0, Counted: p.Counted, Margin: p.Margin,
	})
	for i := range p.Records {
		tally.Add(&p.Records[i])
	}
	p.Summary = tally.Summary()
}

// fill writes what became of c into its record.
func (c *call) fill(r *record.Request) {
	r.Due, r.TTFT, r.E2E = record.Of(c.sent-c.late), record.Of(c.First-c.sent), record.Of(c.Last-c.sent)
	r.Wait = record.Of(c.late)
	r.Answer, r.End, r.Events, r.Bursts, r.CachedTokens = r.TTFT, r.E2E, c.Output, c.Output, record.Count(c.Cached)
	if c.Output > 1 {
		r.TPOT = record.Of((c.Last - c.First) / time.Duration(c.Output-1))
		r.ITL, r.MaxITL = r.TPOT, record.Of(c.LongestGap)
	}
}

// prefixes is a prefix cache that forgets nothing. It holds the length of each segment, by its seed and all seeds before it.
type prefixes map[uint64]int

// add returns how many tokens of a prompt were there already.
func (p prefixes) add(r workload.Request) (known int) {
	var chain uint64
	for _, message := range r.Messages {
		for _, segment := range message.Segments {
			chain = (chain+1)*0x9e3779b97f4a7c15 + segment.Seed
			known += min(p[chain], segment.Tokens)
			p[chain] = max(p[chain], segment.Tokens)
		}
	}
	return known
}

// A Capacity is the highest rate that would meet an SLO's first tier and be sustained.
type Capacity struct {
	Rate float64 `json:"rate"` // to 1%; 0 if requests would miss the SLO even one at a time
	// Low and High are what the model's error leaves of Rate. Only [Model.CapacityRange] sets them.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// AtLeast says that Rate is only a lower bound, because a trace is too short to tell whether a higher one is sustained.
	AtLeast      bool             `json:"at_least,omitempty"`
	Findings     []result.Finding `json:"findings,omitempty"`     // what a [Prediction] at that rate extrapolates
	Extrapolated []string         `json:"extrapolated,omitempty"` // Findings in words, which the caller adds
}

// Capacity predicts the capacity for a job's traffic, whose own rate is ignored, and so is its length unless it is a trace.
func (m Model) Capacity(job traffic.Job, terms slo.SLO) (c Capacity, err error) {
	const alone, absurd = 1e-4, 1e6
	blocks := map[int]traffic.Job{}
	holds := func(rate float64) bool {
		var p Prediction
		var held result.Sustain
		p, held, err = m.probe(At(job, rate), terms, blocks)
		if held == result.KeptUp {
			c.Rate, c.Findings = rate, p.Extrapolated
		} else {
			c.AtLeast = held == result.TooShort // each rate that does not hold is lower than the last
		}
		return held == result.KeptUp
	}
	if !holds(alone) {
		if c.AtLeast {
			err = errors.New("the trace is too short to tell whether any rate is sustained")
		}
		return c, err
	}
	failed := 1.0
	for holds(failed) {
		failed *= 4
		if failed > absurd {
			return Capacity{}, errors.New("the traffic is too short to overload the server at any rate")
		}
	}
	for err == nil && failed > 1.01*c.Rate {
		if middle := max(math.Sqrt(c.Rate*failed), failed/4); !holds(middle) {
			failed = middle
		}
	}
	return c, err
}

// probe plays a job for as long as it takes to tell whether its rate holds. One that misses the SLO does not.
// blocks keeps the schedule of each length, so that all rates meet the same one.
func (m Model) probe(job traffic.Job, terms slo.SLO, blocks map[int]traffic.Job) (p Prediction, held result.Sustain, err error) {
	const fewest, leadShare = 1024, 8
	for asked, counted := job, fewest; ; counted *= 2 {
		if job.Replay == nil {
			if _, ok := blocks[counted]; !ok {
				blocks[counted] = block(asked, counted, counted/leadShare)
			}
			job = At(blocks[counted], job.Rate)
		}
		p, err = m.play(job, terms)
		switch {
		case err != nil || !p.Summary.Tiers[0].Feasible || p.Summary.Sustained == result.FellBehind || m.edge.wary && p.crowded():
			return p, result.FellBehind, err
		case job.Replay != nil:
			return p, p.Summary.Sustained, nil
		case p.Summary.Sustained == result.KeptUp:
			return p, result.KeptUp, nil
		case counted == mostCounted:
			return p, result.FellBehind, nil
		}
	}
}

// At returns a job at a rate, which for a trace is its mean. A trace's rows must not all arrive at once.
func At(job traffic.Job, rate float64) traffic.Job {
	job = job.At(rate)
	job.Speed, job.Concurrency = 0, 0
	if job.Replay != nil {
		job.Rate, job.Speed = 0, rate/job.Replay.Rate()
	}
	return job
}
