package workload

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Sampling says what a sample of a trace must stand for. With no Speed, only the means of the work matter.
type Sampling struct {
	Arrivals int
	Speed    float64 // of the trace
	Allowed  float64 // the share of requests that may miss the SLO
	// A prompt may wait for FirstToken, and all of a request's work for Latency, if that is longer.
	FirstToken, Latency time.Duration
}

// A bottleneck is one way in which a server may be limited: by a kind of work, with a share of the leeway that the SLO allows.
// The server's own speed takes up the rest of the time, and the margin of a safe rate takes the rest of the misses.
type bottleneck struct {
	kind   int
	leeway float64
}

var bottlenecks = [...]bottleneck{
	{byTokens, 1}, {byRequests, 1}, {byInput, 1}, {byOutput, 1}, {byTokens, 0.5}, {byRequests, 0.5}, {byInput, 0.5}, {byOutput, 0.5},
}

// slack returns how long work may wait at a bottleneck, in seconds of the trace's own time.
func (s Sampling) slack(b bottleneck) float64 {
	switch {
	case s.Speed == 0:
		return math.Inf(1)
	case b.kind == byInput && s.FirstToken > 0:
		return b.leeway * s.Speed * s.FirstToken.Seconds()
	}
	return b.leeway * s.Speed * max(s.FirstToken, s.Latency, time.Millisecond).Seconds()
}

// A Sample is a part of a trace that a probe has time to play. Its traits are those of the busiest stretch.
type Sample struct {
	*Replay
	// At Easy times the rate of the busiest stretch, the sample asks no more of any server than the trace does where it is hardest.
	// At Hard times that rate, it asks no less. Which of them is right depends on the server's bottleneck.
	Easy, Hard float64

	runs   []run
	speeds [len(bottlenecks)]float64 // how much faster than the trace it must be played to be as hard
}

// Crowding returns the multiple of the busiest stretch's rate that lies a share of the way from s.Easy to s.Hard.
func (s Sample) Crowding(share float64) float64 { return s.Easy * math.Pow(s.Hard/s.Easy, share) }

// A run is some consecutive arrivals of a stretch.
type run struct {
	of       *Replay
	first, n int
}

// whole returns a run that parts no arrivals of one moment, unless that would make it several times as long.
func (r run) whole() run {
	const longer = 4
	before := func(at time.Duration) int {
		return sort.Search(r.of.Len(), func(i int) bool { return r.of.At(i) >= at })
	}
	first := before(r.of.At(r.first))
	next := first + r.n
	if next < r.of.Len() {
		next = max(before(r.of.At(next)), before(r.of.At(first)+1))
	}
	if next-first > longer*r.n || next-first < 2 {
		return r
	}
	return run{r.of, first, next - first}
}

// length returns the time from a run's first arrival until the one after its last.
func (r run) length() time.Duration {
	if next := r.first + r.n; next < r.of.Len() {
		return r.of.At(next) - r.of.At(r.first)
	}
	return r.of.period - r.of.At(r.first)
}

// A sampler chooses the arrivals that best stand for some stretches.
type sampler struct {
	Sampling
	whole     *Replay
	stretches []*Replay
	peak      Peak
	classes   []string
	// By bottleneck: the capacity that the trace needs, and the stretch that needs it.
	needs   [len(bottlenecks)]float64
	hardest [len(bottlenecks)]*Replay
}

// Sample returns about so many arrivals, and at least two, that stand for some of r's [Replay.Stretches].
// They are one run of a stretch or, if different stretches are the hardest in different ways, a run of each.
func (r *Replay) Sample(stretches []Peak, terms Sampling) Sample {
	if r.period == 0 {
		return Sample{Replay: r, Easy: 1, Hard: 1}
	}
	s := r.newSampler(stretches, terms)
	var samples []Sample
	for _, stretch := range s.stretches {
		for _, candidate := range runsOf(stretch, terms.Arrivals) {
			samples = append(samples, s.sampleOf(candidate))
		}
	}
	if several := len(lo.Uniq(s.hardest[:])); several > 1 {
		samples = append(samples, s.sampleOf(s.hardestRuns(terms.Arrivals/several)...))
	}
	return s.withEveryClass(lo.MinBy(samples, func(a, b Sample) bool { return s.unlike(a) < s.unlike(b) }))
}

// withEveryClass adds to a sample a few arrivals of each class that it lacks, as long as they are a small part of it.
func (s *sampler) withEveryClass(sample Sample) Sample {
	const fewest, part = 4, 16
	n, runs, has := max(fewest, s.Arrivals/max(part, 2*len(s.classes))), sample.runs, sample.classes()
	for _, class := range s.classes {
		if slices.Contains(has, class) || (len(runs)-len(sample.runs)+1)*n > s.Arrivals/2 {
			continue
		}
		for _, stretch := range s.stretches {
			if at := stretch.firstOf(class); at >= 0 {
				length := min(n, stretch.Len())
				runs = append(slices.Clip(runs), run{stretch, min(at, stretch.Len()-length), length})
				has = s.join(runs...).classes()
				break
			}
		}
	}
	return s.sampleOf(runs...)
}

// firstOf returns the first arrival that has a request of a class, or -1.
func (r *Replay) firstOf(class string) int {
	for index := range r.Len() {
		for t := range r.turnsOf(index) {
			if r.trace.Class(t.Row) == class {
				return index
			}
		}
	}
	return -1
}

func (r *Replay) newSampler(stretches []Peak, terms Sampling) *sampler {
	s := &sampler{Sampling: terms, whole: r, peak: stretches[0]}
	for _, p := range stretches {
		stretch := r.stretch(p)
		s.stretches, s.classes = append(s.stretches, stretch), plain.AppendNew(s.classes, stretch.classes()...)
		f := s.join(run{stretch, 0, stretch.Len()}).looped(cmp.Or(s.Speed, 1), s.peak)
		for i, b := range bottlenecks {
			if need := f.need(b.kind, b.leeway*s.Allowed, waiting(s.slack(b))); s.hardest[i] == nil || need > s.needs[i] {
				s.needs[i], s.hardest[i] = need, stretch
			}
		}
	}
	return s
}

// runsOf returns runs of n arrivals from all over a stretch, or the whole of it if that has no more.
func runsOf(stretch *Replay, n int) (runs []run) {
	const most, work = 256, 1 << 17
	n = min(max(n, 2), stretch.Len())
	last := stretch.Len() - n
	steps := min(last, most, max(work/n, 4))
	for i := range steps + 1 {
		if r := (run{stretch, i * last / max(1, steps), n}).whole(); r.length() > 0 {
			runs = append(runs, r)
		}
	}
	if runs == nil {
		return []run{{stretch, 0, stretch.Len()}}
	}
	return runs
}

// hardestRuns returns a run of n arrivals from each stretch that is the hardest in some way, which is about as hard in that way.
func (s *sampler) hardestRuns(n int) (runs []run) {
	for i, stretch := range s.hardest {
		if slices.Index(s.hardest[:], stretch) < i {
			continue
		}
		candidates := runsOf(stretch, n)
		off := lo.Map(candidates, func(c run, _ int) float64 { return math.Abs(math.Log(s.sampleOf(c).speeds[i])) })
		runs = append(runs, candidates[slices.Index(off, slices.Min(off))])
	}
	return runs
}

// join returns the replay of some runs, one after another.
func (s *sampler) join(runs ...run) *Replay {
	joined := *s.stretches[0]
	joined.whole, joined.primer, joined.HasSessions = s.stretches[0], s.whole.primer, s.whole.HasSessions
	joined.Unsent, joined.standsFor = s.whole.Unsent, s.classes
	joined.arrivals, joined.known, joined.Rows, joined.period, joined.end = nil, blocks{}, 0, 0, 0
	for _, r := range runs {
		for index := r.first; index < r.first+r.n; index++ {
			at := joined.period + r.of.At(index) - r.of.At(r.first)
			joined.arrivals, joined.origins = append(joined.arrivals, r.of.arrivals[index]), append(joined.origins, origin{r.of, at})
			for t := range r.of.turnsOf(index) {
				joined.Rows, joined.end = joined.Rows+1, max(joined.end, joined.first(0).At+at+t.At-r.of.first(index).At)
			}
		}
		joined.period += r.length()
		maps.Copy(joined.known, r.of.recent(r.first, r.n))
	}
	return &joined
}

// sampleOf finds how fast some runs must be played to need the capacity that the trace needs.
func (s *sampler) sampleOf(runs ...run) Sample {
	const trusted = 1.5 // a sample that is sped up by more makes up for a burst that it lacks with a rate that the trace never had
	sample := Sample{Replay: s.join(runs...), Easy: math.Inf(1), runs: runs}
	f, own := sample.looped(cmp.Or(s.Speed, 1), s.peak), sample.Rate()/s.peak.Rate
	for i, b := range bottlenecks {
		sample.speeds[i] = 1
		if capacity := s.needs[i]; capacity > 0 {
			sample.speeds[i] = f.speed(b.kind, b.leeway*s.Allowed, capacity, s.slack(b))
			sample.Easy, sample.Hard = min(sample.Easy, own*min(sample.speeds[i], trusted)), max(sample.Hard, own*sample.speeds[i])
		}
	}
	return sample
}

// unlike returns how badly a sample stands for the trace. It should be as hard in every way, at about its own speed, and have every class.
func (s *sampler) unlike(sample Sample) float64 {
	const ofSpeed, ofClass = 0.5, 0.2
	lacking, _ := lo.Difference(s.classes, sample.classes())
	return math.Log(sample.Hard/sample.Easy) + ofSpeed*math.Abs(math.Log(sample.speeds[0])) + ofClass*float64(len(lacking))
}

// classes returns those that r's requests have.
func (r *Replay) classes() (names []string) {
	for index := 0; index < r.Len() && len(names) < len(r.trace.Classes); index++ {
		for t := range r.turnsOf(index) {
			if name := r.trace.Class(t.Row); name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
