package capacity

import (
	"cmp"
	"context"
	"math"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// survey learns how long a request takes, and guesses the capacity from ever wider waves of requests.
// It ends with the first wave that is much slower than a lone request, and so takes only a few request durations.
func (s *search) survey(ctx context.Context) error {
	const few, slowdown = 3, 2.5
	budget := s.Budget.Seconds()
	alone, err := s.sendAlone(ctx, few, budget/60)
	if err != nil {
		return err
	}
	s.alone = cmp.Or(latencyOf(alone), max(0.001, s.elapsed.Seconds()/float64(max(1, alone.Requests)))) // a failure takes time too
	s.latency, s.guess = s.alone, cmp.Or(s.Guess, 0.5/s.alone)
	if alone.Tiers[0].Passed == 0 {
		err = s.judgeAlone(ctx, 4*few)
	}
	if s.Guess > 0 || s.hopeless || err != nil {
		return err
	}

	last, widening := alone, 4
	if s.alone > budget/60 { // there is time for only a few waves
		widening = 8
	}
	// If the server has no more to give, each wave takes widening times as long as the last.
	fits := func() bool { return float64(widening)*last.E2E.P50.Or(0).Seconds() < s.remaining()/2 }
	for concurrency := widening; concurrency <= s.MaxConcurrency && fits(); concurrency *= widening {
		out, err := s.send(ctx, Probe{Concurrency: concurrency, Requests: concurrency})
		wave := out.Summary
		if err != nil || wave.Verdict == result.Doubtful {
			return err
		}
		if main := wave.Main(); main.Failed*wave.Requests > concurrency/4*main.Requests {
			s.conclude(result.Finding{Kind: result.ProbeRefused, Count: main.Failed, Of: main.Requests})
			return nil
		}
		// The widest wave knows the lengths best. Its requests queue for their first token, and the last show how long that took in all.
		turns := float64(wave.Requests) / float64(concurrency)
		decoding := max(0, latencyOf(wave)-turns*wave.TTFT.Mean.Or(wave.E2E.Mean).Seconds())
		took := func(sum *result.Summary) float64 {
			return max(1e-6, turns*sum.TTFT.P95.Or(sum.E2E.P95).Or(0).Seconds()+decoding*float64((sum.TPOT.P50/wave.TPOT.P50).Or(1)))
		}
		rate := float64(concurrency) / took(wave)
		s.conclude(result.Finding{Kind: result.CompletionRate, Value: rate, Latency: record.Of(seconds(latencyOf(wave)))})
		slow := 2*wave.Misses.Of[slo.TPOT].Count > wave.Requests
		if slow {
			rate = math.Sqrt(rate * float64(concurrency/widening) / took(last))
		}
		s.alone = min(took(alone), latencyOf(wave))
		s.latency, last = max(s.alone, decoding), wave
		// Random arrivals need room for their peaks, and the more so the fewer requests are in flight.
		s.guess = cmp.Or(s.Scale, 1) * rate / (1 + 1.5/math.Sqrt(max(1, rate*s.latency)))
		if slow || took(wave) > slowdown*s.alone || s.Bar > 0 && s.guess > s.Bar {
			break
		}
		if s.elapsed.Seconds()+2*took(wave) > budget/4 {
			s.guess *= 2 // the server has more to give
			break
		}
	}
	return nil
}

// latencyOf returns how many seconds a load's arrivals took on average, or 0 if none succeeded.
func latencyOf(s *result.Summary) float64 {
	if s.Sessions != nil {
		return s.Sessions.Time.Mean.Or(0).Seconds()
	}
	return s.E2E.Mean.Or(0).Seconds()
}

// judgeAlone sends requests one at a time to tell whether no rate can hold.
func (s *search) judgeAlone(ctx context.Context, requests int) error {
	s.aloneJudged = true
	_, err := s.sendAlone(ctx, requests, s.remaining()/4)
	return err
}

// sendAlone runs a closed loop of one request for at most so many seconds.
func (s *search) sendAlone(ctx context.Context, requests int, limit float64) (*result.Summary, error) {
	const fewest = 3
	if s.remaining() <= s.alone {
		return nil, errSpent
	}
	out, err := s.send(ctx, Probe{Concurrency: 1, Requests: requests, Limit: seconds(limit)})
	if err != nil {
		return nil, err
	}
	sum := out.Summary
	main := sum.Tiers[0].Pools(sum.Requests, s.PassRate)[0]
	why := result.Finding{Kind: result.SentAlone, Count: main.Passed, Of: main.Requests}
	// They are a plain draw, and a few that are hard need not speak for the rest.
	tooMany := main.Requests >= fewest && verdict.TrialsOf(sum.Main(), 0).Unlikely(main.PassRate)
	if s.aloneJudged && sum.Verdict != result.Doubtful && tooMany {
		s.hopeless, why.Kind = true, result.MissedAlone
	}
	s.conclude(why)
	return sum, nil
}
