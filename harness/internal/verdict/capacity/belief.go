package capacity

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/verdict"
)

// An observation is what a probe suggests of the long run at its rate.
type observation struct {
	rate float64
	verdict.Trials
	requests int
	doubt    float64 // by how much the log of its rate may be off, apart from luck
}

// A curve is one way in which the share of misses may grow with the rate.
type curve struct {
	logCapacity float64
	steepness   float64 // of the log odds of a miss, over the log of the rate
	floor       float64 // the share that misses at any rate
	odds        float64 // the log odds of the other misses at the capacity
}

func (c curve) missed(logRate float64) float64 {
	return c.floor + (1-c.floor)/(1+math.Exp(-c.odds-c.steepness*(logRate-c.logCapacity)))
}

// A belief is a fair sample of the curves that fit the probes so far, by rising capacity. It chooses what to probe, and proves nothing.
type belief []curve

// believe returns the belief in a capacity of about guess, at which so many requests are in flight, after some observations.
func believe(guess, inFlight float64, observations []observation, passRate float64) belief {
	const (
		spread, wild = 0.4, 2.0 // of the log of the capacity, usually and where the guess is no good
		step         = 0.01
		negligible   = 1e-4
	)
	// The more requests are in flight, the smaller their peaks are beside their mean, and the more suddenly misses set in.
	steep := distuv.Normal{Mu: math.Log(3 * math.Sqrt(max(1, inFlight))), Sigma: 0.5}
	var curves []curve
	var weights []float64
	allowed, heaviest := verdict.Allowed(passRate), 0.0
	for x := -3 * wild; x <= 3*wild; x += step {
		prior := distuv.Normal{Sigma: spread}.Prob(x) + 0.1*distuv.Normal{Sigma: wild}.Prob(x)
		for _, steepness := range []float64{2, 3, 5, 8, 13, 22, 50, 200} {
			for _, floor := range []struct{ share, weight float64 }{{0, 1}, {0.4, 0.1}} {
				c, weight := curve{logCapacity: math.Log(guess) + x, steepness: steepness, floor: floor.share * allowed}, prior*floor.weight
				weight *= steep.Prob(math.Log(steepness)) + 0.05
				c.odds = math.Log((allowed - c.floor) / (1 - allowed))
				for i := 0; i < len(observations) && weight > negligible*heaviest; i++ {
					weight *= observations[i].likelihood(c, allowed)
				}
				if weight > negligible*heaviest {
					curves, weights, heaviest = append(curves, c), append(weights, weight), max(heaviest, weight)
				}
			}
		}
	}
	const kept = 300
	floats.CumSum(weights, weights)
	return lo.Times(kept, func(i int) curve {
		at, _ := slices.BinarySearch(weights, (float64(i)+0.5)/kept*weights[len(weights)-1])
		return curves[at]
	})
}

// overloaded returns the share of misses beyond which probes tell no more about the capacity.
func overloaded(allowed float64) float64 { return min(1, 5*allowed) }

// luck returns the logs of some rates that a probe of so many requests may amount to.
// Even a typical schedule is a little calmer or busier than the long run.
func luck(rate float64, requests int, doubt float64) [3]float64 {
	log, off := math.Log(rate), math.Hypot(0.7/math.Sqrt(float64(requests)), math.Hypot(0.02, doubt))
	return [...]float64{log - off, log, log + off}
}

// likelihood is never 0, since a server need not follow any curve.
func (o observation) likelihood(c curve, allowed float64) float64 {
	const outlier = 0.004
	most, sum := overloaded(allowed)*o.Of, outlier
	for _, logRate := range luck(o.rate, o.requests, o.doubt) {
		z := normal(min(o.Missed, most)) - normal(min(o.Of*c.missed(logRate), most))
		sum += math.Exp(-z * z / 2)
	}
	return sum / 3
}

// normal is Anscombe's transform, which gives a count a standard deviation of 1.
func normal(count float64) float64 { return 2 * math.Sqrt(count+3.0/8) }

// quantile returns the rate that the capacity is below with some probability.
func (b belief) quantile(p float64) float64 { return math.Exp(b[int(p*float64(len(b)))].logCapacity) }

// chance returns how likely a probe of so many requests, which are worth so many trials, is to have few enough misses.
func (b belief) chance(rate float64, requests int, trials float64, few func(verdict.Trials) bool) (chance float64) {
	most, tooMany := 0.0, trials
	if !few(verdict.Trials{Of: trials}) {
		return 0
	}
	for tooMany-most > 0.05 {
		if middle := (most + tooMany) / 2; few(verdict.Trials{Missed: middle, Of: trials}) {
			most = middle
		} else {
			tooMany = middle
		}
	}
	rates := luck(rate, requests, 0)
	for i, c := range b {
		expected := trials * c.missed(rates[i%len(rates)])
		chance += max(math.Exp(-expected), distuv.UnitNormal.CDF(normal(most)-normal(expected))) / float64(len(b))
	}
	return chance
}
