package capacity

import (
	"cmp"
	"math"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
)

const (
	// fewestRequests and fewestDurations are the least that a probe counts. mostRequests bounds its memory.
	fewestRequests  = 48
	fewestDurations = 4
	mostRequests    = 100_000
	// scouting is the share of the budget in which short probes find out where to send the long ones.
	scouting = 0.4
	// firstShare is the share of the remaining time for the first of two long probes, so that the second is the longer.
	firstShare = 0.45
	// wide is how far over the likeliest capacity the top of a bracket says little.
	wide = 1.5
	// unlikely is the chance of holding under which a long probe is not worth its time.
	unlikely = 0.1
	// deciding is what it is worth to show the required rate, as the log of a gain in rate.
	deciding = 0.3
)

// A plan is a probe at a rate, with its purpose.
type plan struct {
	Probe
	purpose purpose
	beside  float64 // see [Options.Beside]
	holds   float64 // the chance that it shows that the rate holds
}

type purpose int

const (
	scout   purpose = iota // it is short, and narrows the belief
	bound                  // it is short, and meant to fail, which gives the bracket its top
	confirm                // it is long, and meant to hold, which gives the answer
)

// strictness has a probe of a trace err on the side that keeps its conclusion true.
var strictness = [...]float64{scout: 0.5, bound: 0, confirm: 1}

// counted returns for how many seconds the arrivals that count last.
func (p plan) counted() float64 { return float64(p.Requests) / p.offered() }

func (p plan) offered() float64 { return p.Rate + p.beside }

// overhead returns the seconds that a probe takes beyond those that count.
func (s *search) overhead() float64 { return (2*traffic.LeadDurations + 1) * s.latency }

// fits reports whether p is a probe that takes no more than so many seconds.
func (s *search) fits(p plan, limit float64) bool {
	return p.Rate > 0 && p.counted()+s.overhead() <= limit
}

// planAt plans a probe that counts for so many seconds, or for as long as any must.
func (s *search) planAt(rate, counted float64, why purpose) plan {
	offered, fewest := rate+s.Beside, float64(fewestRequests)
	if s.Beside > 0 && rate > 0 {
		fewest *= offered / rate
	}
	requests := min(max(offered*counted, offered*fewestDurations*s.latency, fewest), mostRequests)
	leadIn := math.Ceil(offered * traffic.LeadDurations * s.latency)
	probe := Probe{Rate: rate, Requests: int(requests), LeadIn: int(leadIn), Strictness: strictness[why]}
	return plan{Probe: probe, purpose: why, beside: s.Beside}
}

// ceiling returns the highest rate that is worth a probe, and that the client can send and judge.
func (s *search) ceiling() float64 {
	return min(s.failed/1.005, s.throttled, s.unjudged/coarse, float64(s.MaxConcurrency)/s.latency-s.Beside)
}

// target returns the highest rate whose failure would decide something, or 0.
func (s *search) target() float64 {
	if s.required() == result.Undecided {
		return max(s.Bar, s.Required)
	}
	return s.Bar
}

// chance returns how likely p is to have few enough misses.
func (s *search) chance(p plan, few func(verdict.Trials) bool) float64 {
	return s.belief.chance(p.Rate, p.Requests, float64(p.Requests)/max(s.rarity, verdict.Clustering(p.offered()*s.latency)), few)
}

// next returns the probe to send, which has no rate if none is worth its time.
func (s *search) next() plan {
	budget := s.Budget.Seconds()
	top := s.top(min(s.elapsed.Seconds()/6, budget/20))
	if target := s.target(); target > max(s.belief.quantile(0.75), s.survived) && target <= s.ceiling() && top.Rate >= target {
		top = s.planAt(target, budget/10, bound)
	}
	if top.Rate <= s.target() && s.observations != nil && s.fits(top, s.remaining()/2) {
		return top
	}
	if !s.confirming {
		if p := s.scout(top); p.Rate > 0 {
			return p
		}
		if s.observations == nil && top.Rate <= s.Bar && s.fits(top, s.remaining()) { // even a scout was too long
			return top
		}
		s.confirming = true
	}
	left := s.remaining()
	if s.fits(top, budget/7) && s.failed > wide*s.belief.quantile(0.5) {
		left -= top.counted() + s.overhead()
	}
	if p := s.confirmation(left - s.overhead()); p.Rate > 0 {
		return p
	}
	if top = s.top(min(s.remaining()-s.overhead(), budget/6)); s.fits(top, s.remaining()+s.latency) {
		return top
	}
	return plan{}
}

// scout plans a short probe that halves the doubt about the capacity. Once that is as well known as a long probe can use, it returns top.
func (s *search) scout(top plan) plan {
	// A long probe must stay under the capacity by about this much, over the steepness and the root of its requests.
	const precision = 30
	budget, low, high := s.Budget.Seconds(), s.belief.quantile(0.1), s.belief.quantile(0.9)
	left := scouting*budget - s.elapsed.Seconds()
	steepness := math.Exp(lo.MeanBy(s.belief, func(c curve) float64 { return math.Log(c.steepness) }))
	located := high/low < max(resolution, 1+precision/steepness/math.Sqrt(low*budget/2))
	// Each is longer than the last, since it has a finer question to answer.
	rate, last := s.belief.quantile(0.55), s.probes[len(s.probes)-1]
	if last.Verdict == result.Passed {
		rate = max(rate, last.Rate*coarse)
	}
	p := s.planAt(min(rate, s.ceiling()), s.elapsed.Seconds()/6, scout)
	late := left < scouting*budget/3 && s.failed > wide*p.Rate
	switch {
	case (located || late) && s.fits(top, left):
		return top
	case !located && (last.Verdict != result.Passed || p.Rate > last.Rate*resolution) && s.fits(p, left):
		return p
	}
	return plan{}
}

// top plans a probe of so many seconds that would lower the top of the bracket markedly, or show that the target is out of reach.
func (s *search) top(counted float64) plan {
	const step, further, likely, farthest = 1.02, 1.15, 0.65, 2
	typical, survived := s.belief.quantile(0.5), s.survived
	for _, p := range s.probes { // a queue may grow for long before any request misses, which no curve tells
		if p.Verdict != result.Failed && s.failed > wide*typical {
			survived = max(survived, p.Rate)
		}
	}
	p := s.planAt(max(typical, s.held*step, survived*further), counted, bound)
	for p.Rate < farthest*typical && s.chance(p, func(t verdict.Trials) bool { return !t.Fails(s.PassRate) }) > 1-likely {
		p = s.planAt(p.Rate*step, counted, bound)
	}
	if p.Rate > s.ceiling() || p.Rate > s.target() && s.failed < p.Rate*min(p.Rate/typical, further) {
		return plan{}
	}
	return p
}

// confirmation plans a long probe, with so many seconds left to count. If those leave room for a second, the first may be bolder.
func (s *search) confirmation(all float64) plan {
	const nearly = 0.8 // as long as the longest, since that may have overrun its time
	const bold, safe, likely, even, leastGain = 3, 5, 0.6, 0.5, 1.005
	typical := min(s.belief.quantile(0.5), s.ceiling())
	switch {
	case s.held > 0 && all >= s.longest:
		return s.likeliest(all, s.held*leastGain, even)
	case s.held > 0, all < max(nearly*s.longest, s.Budget.Seconds()/12):
		return plan{}
	}
	first := s.likeliest(firstShare*(all-s.overhead()), typical/bold, likely)
	if first.Rate > 0 && first.counted() >= max(s.longest, s.Budget.Seconds()/8) {
		return first
	}
	return s.likeliest(all, typical/safe, unlikely)
}

// likeliest returns the probe of so many seconds that is expected to show the highest rate, if one that does not hold leaves only fallback.
func (s *search) likeliest(counted, fallback, leastChance float64) (best plan) {
	const steps, reach = 40, 4
	high := min(s.belief.quantile(0.9), s.ceiling())
	low := max(fallback, min(s.belief.quantile(0.1), high)/reach)
	rates := []float64{min(s.Required, s.ceiling()), min(s.nearlyRate, s.ceiling())}
	for i := range steps + 1 {
		rates = append(rates, high*math.Pow(low/high, math.Pow(float64(i)/steps, 2)))
	}
	most := 0.0
	for _, rate := range rates {
		p := s.planAt(rate, counted, confirm)
		if rate <= fallback || p.counted() > counted {
			continue
		}
		p.holds = s.chance(p, func(t verdict.Trials) bool { return s.holds(rate, t) })
		gain := math.Log(rate / fallback)
		if s.required() == result.Undecided && rate >= s.Required {
			gain += deciding
		}
		if p.holds > leastChance && p.holds*gain > most {
			best, most = p, p.holds*gain
		}
	}
	return best
}

// outlook returns the rate that a search with so many times the budget would probably show, or 0 if that is little more than has held.
func (s *search) outlook(times float64) float64 {
	known := *s // it would know the capacity better
	known.belief = s.belief[len(s.belief)/10 : len(s.belief)/3]
	if rate := known.likeliest(times*s.Budget.Seconds()*(1-scouting)*firstShare, s.held/2, unlikely).Rate; rate > resolution*s.held {
		return rate
	}
	return 0
}

// needed returns a budget that would probably give an answer where this one gave none.
func (s *search) needed() time.Duration {
	const probes = 12 // of the shortest kind: a few scouts, and two that are four times as long
	shortest := s.planAt(cmp.Or(s.guess, 1), 0, scout).counted() + s.overhead()
	return max(2*s.Budget, seconds(probes*shortest).Round(time.Minute))
}
