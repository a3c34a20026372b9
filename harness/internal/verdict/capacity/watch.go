package capacity

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// watch collects a probe's samples and stops it. Times are in seconds.
type watch struct {
	// enough says whether the probe may stop. It is asked each time the probe has
	// grown by a tenth, which keeps the whole cost near that of ten sorts.
	enough    func(now float64) bool
	budget    float64 // by when the drain must be over
	drainRate float64 // the completion rate to expect during it, if known

	samples   samples
	asked     int     // samples at the last question
	askedAt   float64 // and its time
	stopped   bool
	stoppedAt float64
}

func (w *watch) observe(p Progress) bool {
	if p.Sample != nil {
		w.samples = append(w.samples, *p.Sample)
	}
	if w.stopped {
		return true
	}
	now, n := p.Elapsed.Seconds(), len(w.samples)
	if rate := max(w.drainRate, float64(n)/now); rate > 0 {
		w.stopped = now+float64(p.Sent-n)/rate >= w.budget
	}
	const growth = 1.1
	if !w.stopped && n > 0 && (float64(n) >= growth*float64(w.asked) || now >= growth*w.askedAt) {
		w.asked, w.askedAt = n, now
		w.stopped = w.enough(now)
	}
	w.stoppedAt = now
	return w.stopped
}

// byDue returns all samples in the order of arrival.
func (w *watch) byDue() samples {
	slices.SortFunc(w.samples, func(a, b Sample) int {
		return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.Finished, b.Finished))
	})
	return w.samples
}

// settled leaves out the latest arrivals, of which only the quick ones have finished by now.
func (w *watch) settled(now float64) samples {
	all, longest := w.byDue(), 0.0
	for _, s := range all {
		longest = max(longest, s.Finished-s.Due)
	}
	_, last, _ := lo.FindLastIndexOf(all, func(s Sample) bool { return s.Due+longest <= now*1000 })
	return all[:last+1]
}

// samples are finished requests. Methods that look for a pattern expect them in the order of arrival.
type samples []Sample

func (ss samples) score() (score result.Score, requests int) {
	for _, s := range ss {
		score.Add(s.Score)
		requests += s.Score.Requests
	}
	return score, requests
}

func (ss samples) missed() int {
	score, requests := ss.score()
	return requests - score.Passed
}

// finding returns one of some kind that says how many requests met the SLO.
func (ss samples) finding(kind result.Kind) result.Finding {
	score, requests := ss.score()
	return result.Finding{Kind: kind, Count: score.Passed, Of: requests}
}

func (ss samples) succeeded() int {
	return lo.CountBy(ss, func(s Sample) bool { return s.Succeeded })
}

// miss returns how the requests missed the SLO, or nil if enough met it.
func (ss samples) miss(passRate float64) *result.Finding {
	score, requests := ss.score()
	return verdict.Missed(score, requests, passRate)
}

// span returns how many seconds arrivals lasted.
func (ss samples) span() float64 { return (ss[len(ss)-1].Due - ss[0].Due) / 1000 }

// latency returns the mean in seconds over successes, and the squared coefficient
// of variation of their durations. That comes from the differences between
// neighbours, who queue alike.
func (ss samples) latency() (mean, variance float64) {
	var n, sum, squares, last float64
	for _, s := range ss {
		if !s.Succeeded {
			continue
		}
		l := (s.Finished - s.Due) / 1000
		if n > 0 {
			squares += (l - last) * (l - last)
		}
		n, sum, last = n+1, sum+l, l
	}
	if sum == 0 {
		return 0, 0
	}
	mean = sum / n
	return mean, squares / (2 * max(1, n-1)) / (mean * mean)
}

// burstiness returns the squared coefficient of variation of gaps: 0 if even, 1 if Poisson.
func (ss samples) burstiness() float64 {
	if len(ss) < 2 || ss.span() == 0 {
		return 0
	}
	gaps, sum := float64(len(ss)-1), 0.0
	mean := ss.span() * 1000 / gaps
	for i := range ss[1:] {
		d := (ss[i+1].Due-ss[i].Due)/mean - 1
		sum += d * d
	}
	return sum / gaps
}

func (ss samples) sustained() result.Sustain {
	due, finished := lo.UnzipBy2(ss, func(s Sample) (float64, float64) { return s.Due, s.Finished })
	return verdict.Sustained(due, finished)
}

// feasibility says whether the share of misses is clearly under or over the one allowed.
// Misses come in runs, one for each time a queue builds up, so the spread is taken
// between ten stretches of the probe where that is wider than between requests.
func (ss samples) feasibility(passRate float64) result.Outcome {
	const stretches, fewestMisses, plenty = 10, 5, 300
	score, requests := ss.score()
	n, missed, allowed := float64(len(ss)), requests-score.Passed, 1-passRate
	if missed == 0 {
		if n >= min(3/allowed, plenty) {
			return result.Passed
		}
		return result.Undecided
	}
	shares := make([]float64, min(stretches, len(ss)))
	for i := range shares {
		part := ss[i*len(ss)/len(shares) : (i+1)*len(ss)/len(shares)]
		_, requests := part.score()
		shares[i] = float64(part.missed()) / float64(requests)
	}
	share := float64(missed) / float64(requests)
	spread := max(stat.StdDev(shares, nil)/math.Sqrt(float64(len(shares))), math.Sqrt(allowed*passRate/n))
	switch {
	case allowed == 0, missed >= fewestMisses && share-3*spread > allowed:
		return result.Failed
	case share+2.5*spread < allowed:
		return result.Passed
	}
	return result.Undecided
}
