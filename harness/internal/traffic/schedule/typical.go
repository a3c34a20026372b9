package schedule

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// A Flow is how much each arrival brings of one kind of work, such as input tokens.
type Flow struct {
	Sent []float64 // by the arrivals that are to be scheduled
	Pool []float64 // by a larger, independent draw from the same workload
}

// Typical returns the gap before each of n arrivals. The first is 1, and so is the mean of the others.
//
// A short draw of random gaps is often much calmer or much busier than the long run, and that luck would decide the load.
// So Typical redraws parts of one until its peaks are as high and as frequent as those of an endless draw. A peak is one of
// the arrivals or of a flow, summed over any time from one gap to a quarter of the schedule. This needs no model of the server.
func (a Arrival) Typical(n int, flows []Flow, seed uint64) []float64 {
	gaps := slices.Repeat([]float64{1}, n)
	if !a.Even() && n > 2 {
		random := rand.New(rand.NewPCG(seed, uint64(n)))
		draw := distuv.Gamma{Alpha: a.shape, Beta: a.shape, Src: random}.Rand
		improve(gaps, a.windows(n, flows, draw), draw, random)
	}
	return gaps
}

// improve draws all gaps but the first, and then keeps each redrawn part that brings the peaks nearer to the long run's.
func improve(gaps []float64, windows []window, draw func() float64, random *rand.Rand) {
	const work, fewestTries, mostTries = 1 << 18, 8, 400
	n, nearest := len(gaps), math.Inf(1)
	trial, decay := slices.Clone(gaps), make([]float64, n)
	from, length := 1, n-1
	for range min(max(work/n, fewestTries), mostTries) {
		copy(trial, gaps)
		for i := range length {
			trial[from+i] = draw() + math.SmallestNonzeroFloat32
		}
		floats.Scale(float64(n-1)/floats.Sum(trial[1:]), trial[1:])
		if d := distance(trial, decay, windows); d < nearest {
			nearest = d
			copy(gaps, trial)
		}
		length = int(float64(n-1) * math.Pow(min(1, 2/float64(n-1)), random.Float64()))
		from = 1 + random.IntN(n-length)
	}
}

// A window sums the work of recent arrivals, with weights that fall by e in so many mean gaps.
type window struct {
	gaps float64
	sums []sum
}

// A sum is that of one flow in a window.
type sum struct {
	work     []float64
	mean, sd float64 // in the long run
	peaks    peaks   // likewise
}

// peaks holds the mean excess of a sum over each of the levels.
type peaks [len(levels)]float64

// levels are in standard deviations above the mean. They lie on either side of the 95th percentile.
var levels = [...]float64{0.6, 1.4, 2.2}

// widening is the ratio of each window to the next narrower one.
const widening = 4

// windows returns those in which n arrivals can be typical, from the widest to the narrowest.
func (a Arrival) windows(n int, flows []Flow, draw func() float64) (all []window) {
	// A wider window's peaks have much the same shape, and would take a longer draw to measure.
	const long, widestMeasured = 16384, 16
	gaps, decay := make([]float64, long), make([]float64, long)
	for i := range gaps {
		gaps[i] = draw()
	}
	floats.Scale(long/floats.Sum(gaps), gaps)
	flows = append(slices.Clip(flows), Flow{Sent: []float64{1}, Pool: []float64{1}})
	for width := float64(n) / widening; width >= 1 || all == nil; width /= widening {
		w, measured := window{gaps: width}, min(width, widestMeasured)
		decays(gaps, measured, decay)
		for _, f := range flows {
			s := a.sumOf(f.Pool, width)
			s.work, s.peaks = f.Sent, a.sumOf(f.Pool, measured).measure(decay, 0)
			w.sums = append(w.sums, s)
		}
		all = append(all, w)
	}
	return all
}

// sumOf returns the sum of some work in a window, as an arrival finds it with its own work added.
func (a Arrival) sumOf(work []float64, width float64) sum {
	mean, variance := stat.PopMeanVariance(work, nil)
	return sum{work: work, mean: mean * (width + (1+1/a.shape)/2), sd: math.Sqrt(width / 2 * (mean*mean/a.shape + variance))}
}

// measure returns the peaks of s, given by how much it decays before each arrival. The arrivals form a circle, so that a peak
// at either end counts in full, and the last so many of them lead into the first. The work repeats if it is shorter.
func (s sum) measure(decay []float64, lead int) (p peaks) {
	value, next, lowest := s.mean, 0, s.mean+levels[0]*s.sd
	for i := len(decay) - min(lead, len(decay)); i < len(decay); i++ {
		value = value*decay[i] + s.work[i%len(s.work)]
	}
	for _, d := range decay {
		value = value*d + s.work[next]
		next++
		if next == len(s.work) {
			next = 0
		}
		if value > lowest {
			for i, level := range levels {
				p[i] += max(0, value-s.mean-level*s.sd)
			}
		}
	}
	floats.Scale(1/s.sd/float64(len(decay)), p[:])
	return p
}

func decays(gaps []float64, width float64, into []float64) {
	for i, gap := range gaps {
		into[i] = math.Exp(-gap / width)
	}
}

// distance returns how far the peaks of some gaps are from the long run's. It overwrites decay.
func distance(gaps, decay []float64, windows []window) (d float64) {
	decays(gaps, windows[0].gaps, decay)
	for _, w := range windows {
		for _, s := range w.sums {
			for i, got := range s.measure(decay, int(3*w.gaps)) {
				miss := math.Sqrt(got) - math.Sqrt(s.peaks[i])
				d += miss * miss * (1 + levels[i]) * (1 + levels[i])
			}
		}
		floats.Mul(decay, decay) // twice over, which narrows the window by widening
		floats.Mul(decay, decay)
	}
	return d
}
