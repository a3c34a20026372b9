package drive

import (
	"cmp"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A Cancellation gives up some requests of a load: a third of them at once, a third
// late in the wait for the first token, and a third in the first half of the stream.
type Cancellation struct {
	Seed  uint64
	Share func(due time.Duration) float64 // of the requests that are due then
	// Warmup stands for the replies of a class until one of them has succeeded.
	Warmup record.Request

	latest sync.Map // a pace for each class
}

// A pace is how long a reply took to begin, and how many events it had. One that was not streamed has none.
type pace struct {
	wait   time.Duration
	events int
}

func paceOf(r *record.Request) pace { return pace{r.TTFT.Or(r.E2E).Or(0).Duration(), r.Events} }

// learn takes a request that has ended. c may be nil.
func (c *Cancellation) learn(r *record.Request) {
	if c != nil && r.OK() {
		c.latest.Store(r.Class, paceOf(r))
	}
}

// draw returns a turn's number from 0 to 1. Those of first turns cover that range evenly in any stretch of arrivals.
func (c *Cancellation) draw(index, turn int) float64 {
	if turn > 0 {
		return rand.New(rand.NewPCG(c.Seed, uint64(index)<<20+uint64(turn))).Float64()
	}
	_, u := math.Modf(rand.New(rand.NewPCG(c.Seed, 0)).Float64() + float64(index)*math.Sqrt2)
	return u
}

// arm gives a call its moment, if it is one of those that are cancelled. c may be nil.
func (c *Cancellation) arm(call *dialect.Call, index, turn int, due time.Duration, request workload.Request) {
	const atOnce = time.Millisecond
	if c == nil || c.draw(index, turn) >= c.Share(due) {
		return
	}
	usual := paceOf(&c.Warmup)
	if latest, ok := c.latest.Load(request.Class); ok {
		usual = latest.(pace)
	}
	switch third, within := math.Modf(3 * c.draw(index, turn) / c.Share(due)); {
	case third == 0:
		call.CancelAfter(atOnce, 1)
	case third == 1 || usual.events == 0:
		call.CancelAfter(max(atOnce, time.Duration(float64(usual.wait)*(1+within)/2)), 1)
	default:
		call.CancelAfter(0, 1+int(within*float64(min(usual.events, cmp.Or(request.OutputTokens, usual.events))/2)))
	}
}
