package traffic

import (
	"math"
	"slices"
	"time"
)

// A Phase is the traffic of one part of a scenario.
type Phase struct {
	// Its rate moves evenly from Rate to FinalRate, in requests a second. The two are equal unless it is a ramp.
	Rate      float64       `json:"rate"`
	FinalRate float64       `json:"final_rate"`
	Duration  time.Duration `json:"duration_ns"`
	// Cancel is the share of its requests that the client gives up before their end.
	Cancel float64 `json:"cancel,omitempty"`
}

// MeanRate returns p's requests a second.
func (p Phase) MeanRate() float64 { return (p.Rate + p.FinalRate) / 2 }

// Ramps reports whether p's rate changes.
func (p Phase) Ramps() bool { return p.Rate != p.FinalRate }

// Arrivals returns how many p has.
func (p Phase) Arrivals() int {
	const slack = 1e-9
	return int(math.Ceil(min(p.MeanRate()*p.Duration.Seconds(), math.MaxInt32) - slack))
}

// timeOf returns the seconds into p by which so many arrivals are expected.
func (p Phase) timeOf(arrivals float64) float64 {
	if arrivals == 0 {
		return 0
	}
	slope := (p.FinalRate - p.Rate) / p.Duration.Seconds()
	return 2 * arrivals / (p.Rate + math.Sqrt(max(0, p.Rate*p.Rate+2*slope*arrivals)))
}

// Phased returns a job at a rate as one that sends some phases, each straight after the last. It is scheduled, and has typical
// arrivals in each. Like a load that grows, it meets a server that has its shared prefixes.
func (j Job) Phased(phases []Phase) Job {
	j = j.warm()
	beside := j.Beside
	j.Duration, j.due, j.draws, j.rates = 0, nil, nil, nil
	for _, own := range phases {
		p := Phase{Rate: own.Rate + beside, FinalRate: own.FinalRate + beside, Duration: own.Duration}
		j = j.At(own.MeanRate())
		j.due = slices.Grow(j.due, p.Arrivals())
		// The time that is left over goes to both ends, or each phase's first request would race with its action.
		lead := (p.MeanRate()*p.Duration.Seconds() - float64(p.Arrivals()-1)) / 2
		for sent := 0; sent < p.Arrivals(); sent += longestBlock {
			n, expected := min(p.Arrivals()-sent, longestBlock), float64(sent-1)+lead
			draws, flows := j.choose(len(j.due), n)
			j.draws = append(j.draws, draws...)
			for _, gap := range j.Arrival.Typical(n, flows, j.Seed+uint64(len(j.due))<<32) {
				expected += gap
				at := p.timeOf(expected)
				j.due = append(j.due, j.Duration.Seconds()+at)
				if beside > 0 {
					j.rates = append(j.rates, float32(own.Rate+(own.FinalRate-own.Rate)*at/p.Duration.Seconds()))
				}
			}
		}
		j.Duration += p.Duration
	}
	j.Rate, j.Beside, j.Requests = 1, 0, len(j.due) // so that its mean gap is a second
	return j
}
