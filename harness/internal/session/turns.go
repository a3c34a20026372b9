package session

import (
	"errors"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result"
)

// An order says which of two servers goes first. It is random, so that nothing periodic can favour
// one. And every second order reverses the one before, so that neither drift nor going first can.
type order struct {
	random  *rand.Rand
	swapped bool
	reverse bool // the next order is the reverse of the last
}

func newOrder(seed uint64) *order { return &order{random: rand.New(rand.NewPCG(seed, 0))} }

// next returns the indexes below n in their next order.
func (o *order) next(n int) []int {
	if o.reverse {
		o.swapped = !o.swapped
	} else {
		o.swapped = o.random.IntN(2) == 1
	}
	o.reverse = !o.reverse
	indexes := []int{0, 1}[:n]
	if o.swapped {
		slices.Reverse(indexes)
	}
	return indexes
}

// blockOf returns the fewest arrivals that can be sent at a time and still be that load, or 0 if it must be sent whole.
func blockOf(load drive.Load) int {
	switch {
	case load.Times != nil: // a pause would drain the queue that a rate builds up
		return 0
	case load.Waves || load.Concurrency == 1:
		return load.Concurrency
	}
	return 2 * load.Concurrency // so that requests also join a batch that is under way
}

// sharesServer reports whether e takes turns with another side at the same address, as when two models of one server are compared.
func (e *Endpoint) sharesServer() bool {
	return e.other != nil && normalised(e.url).Host == normalised(e.other.url).Host
}

var errOtherSide = errors.New("the other side of the comparison could not go on")

// measureTogether sends one trial of a load to each endpoint. Two take turns block by block,
// so that both meet the same machine, and never have requests in flight at the same time.
func measureTogether(sides []*Endpoint, spec result.Spec, o *order) (loads []*result.Load, err error) {
	loads = make([]*result.Load, len(sides))
	if len(sides) == 1 {
		loads[0], err = sides[0].Measure(spec)
		return loads, err
	}
	turns := make([]func() (struct{}, bool), len(sides))
	for i, e := range sides {
		turn, stop := iter.Pull(func(yield func(struct{}) bool) {
			e.pause, e.other = func() bool { return yield(struct{}{}) }, sides[1-i]
			defer func() { e.pause, e.other = nil, nil }()
			var own error
			loads[i], own = e.Measure(spec)
			if err == nil {
				err = own
			}
		})
		defer stop()
		turns[i] = turn
	}
	for paused := true; paused; {
		paused = false
		for _, i := range o.next(len(sides)) {
			if _, more := turns[i](); more {
				paused = true
			} else if err != nil {
				return loads, err
			}
		}
	}
	return loads, nil
}
