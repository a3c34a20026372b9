package traffic

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
)

const (
	// mostCounted bounds a load that grows, whose records are kept in memory.
	mostCounted = 1 << 17
	// longestBlock bounds the schedule of a load of fixed length. A longer load repeats it.
	longestBlock = 1 << 16
)

// Grows reports whether the load goes on until it is decided.
func (s Shape) Grows() bool { return s.Budget > 0 }

// Pace returns the mean arrivals a second of an open loop.
func (j Job) Pace() float64 {
	if j.Speed > 0 {
		return j.Speed * float64(j.Replay.Len()) / j.Replay.Period().Seconds()
	}
	return j.Offered()
}

// Paced returns a load that grows, fitted to a server whose requests take so long when it is idle.
// A busy one takes longer to fill, and a block must last several requests to be typical of their peaks.
// A trace that is too long to play again within the budget does not grow.
func (j Job) Paced(idle time.Duration) Job {
	const leadDurations, blockDurations, shortest = 3, 6, time.Second
	const fewestLooks = 4 // a trace begins on an idle server, so its first cycle leads in the others, and it takes two more to compare
	if j.Speed > 0 && (j.Replay.Period() == 0 || len(j.Looks()) < fewestLooks) {
		j.Budget = 0
	}
	if !j.Grows() || j.Speed > 0 {
		return j
	}
	j.LeadIn = int(min(math.Ceil(j.Offered()*leadDurations*idle.Seconds()), mostCounted))
	for float64(j.Requests) < min(j.Offered()*max(blockDurations*idle, shortest).Seconds(), mostCounted/2) {
		j.Requests *= 2
	}
	return j
}

// Looks returns where the blocks of a load that grows end: first its lead-in, and then each at which it may be judged.
// Every block doubles the arrivals that count, and the last one fills the budget. A trace's blocks are whole cycles.
func (j Job) Looks() []int {
	counted, most := j.Requests, j.Requests+int(min(j.Pace()*j.Budget.Seconds(), mostCounted))
	if j.Speed > 0 {
		most -= most % (2 * j.Replay.Len())
	}
	looks := []int{j.LeadIn, j.LeadIn + counted}
	for 4*most > 5*counted {
		counted *= 2
		if 4*most <= 5*counted {
			counted = most
		}
		looks = append(looks, j.LeadIn+counted)
	}
	return looks
}

// Scheduled returns the job with the arrivals that are to be sent. At a rate they are typical ones, where a job
// that is not scheduled has a plain draw, which is much quicker to make. A load that grows gets all that it may need.
func (j Job) Scheduled() Job {
	var ends []int
	switch {
	case j.Grows():
		ends = j.Looks()
		j.arrivals = ends[len(ends)-1] + j.LeadIn // the last that count must not meet an emptying server
		ends = append(ends, j.arrivals)
	case j.Rate > 0:
		ends = []int{min(cmp.Or(j.Requests, int(math.Ceil(j.Offered()*j.Duration.Seconds()))), longestBlock)}
	}
	if j.Rate == 0 || j.Arrival.Even() && j.Beside == 0 {
		return j
	}
	var blocks [][]float64
	j.due, j.draws = nil, nil
	for i, first := 0, 0; i < len(ends); i, first = i+1, ends[i] {
		draws, flows := j.choose(first, ends[i]-first)
		j.draws = append(j.draws, draws...)
		if leads := j.Grows() && (i == 0 || i == len(ends)-1); !leads {
			blocks = append(blocks, j.Arrival.Typical(ends[i]-first, flows, j.Seed+uint64(len(blocks))<<32))
		}
	}
	// A block is typical as a circle. So its own end leads into the first, and its own beginning follows the last.
	j.add(blocks[0], -j.LeadIn, 0)
	for _, block := range blocks {
		j.add(block, 0, len(block))
	}
	j.add(blocks[len(blocks)-1], 0, j.LeadIn)
	return j
}

// add appends the gaps of a block from one place in its circle up to another.
func (j *Job) add(gaps []float64, from, to int) {
	for i := from; i < to; i++ {
		at := 0.0
		if n := len(j.due); n > 0 {
			at = j.due[n-1] + gaps[(i%len(gaps)+len(gaps))%len(gaps)]
		}
		j.due = append(j.due, at)
	}
}

// oversampling is how many scripts are drawn for each that is sent, at most.
const oversampling = 16

// A candidate is a script that a block may send.
type candidate struct {
	index         int
	class         string
	input, output float64
}

// choose returns which of the source's scripts a block sends, or nil for its own, and the flows of tokens that vary among them.
// A list of prompts keeps its order. Other scripts are chosen so that their classes and lengths are those of the long run.
func (j Job) choose(first, n int) (draws []int, flows []schedule.Flow) {
	const largePool = 4096
	if j.alike() || n == 0 {
		return nil, nil
	}
	var sent, pool []candidate
	listed := j.Source.Traits().Listed
	if listed {
		sent, pool = plain.Each(lo.RangeFrom(first, n), j.candidate), lo.Times(largePool, j.candidate)
	} else {
		each := min(1+4*largePool/n, oversampling)
		pool = plain.Each(lo.RangeFrom(first*oversampling, n*each), j.candidate)
		sent = stratified(slices.Clone(pool), each, rand.New(rand.NewPCG(j.Seed, uint64(first))))
	}
	input := max(1, lo.MeanBy(pool, func(c candidate) float64 { return c.input }))
	output := max(1, lo.MeanBy(pool, func(c candidate) float64 { return c.output }))
	for _, tokens := range []func(candidate) float64{
		func(c candidate) float64 { return c.input },
		func(c candidate) float64 { return c.output },
		func(c candidate) float64 { return c.input/input + c.output/output },
	} {
		if f := (schedule.Flow{Sent: plain.Each(sent, tokens), Pool: plain.Each(pool, tokens)}); slices.Min(f.Pool) < slices.Max(f.Pool) {
			flows = append(flows, f)
		}
	}
	if listed {
		return nil, flows
	}
	return plain.Each(sent, func(c candidate) int { return c.index }), flows
}

func (j Job) candidate(index int) candidate {
	c := candidate{index: index}
	for r, size := range j.Source.Script(0, index).Sizes() {
		c.class, c.input, c.output = r.Class, c.input+float64(size-r.OutputTokens), c.output+float64(r.OutputTokens)
	}
	return c
}

// stratified returns one of each so many candidates, spread evenly over classes, inputs and outputs, in random order.
func stratified(pool []candidate, each int, random *rand.Rand) (chosen []candidate) {
	slices.SortStableFunc(pool, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.input, b.input), cmp.Compare(a.output, b.output))
	})
	for alike := range slices.Chunk(pool, each*int(math.Sqrt(float64(len(pool)/each)))) {
		slices.SortStableFunc(alike, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.output, b.output))
		})
		for stratum := range slices.Chunk(alike, each) {
			chosen = append(chosen, stratum[random.IntN(each)])
		}
	}
	random.Shuffle(len(chosen), func(a, b int) { chosen[a], chosen[b] = chosen[b], chosen[a] })
	return chosen
}
