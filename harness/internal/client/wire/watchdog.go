package wire

import (
	"math"
	"sync"
	"time"
)

const (
	beat     = 2 * time.Millisecond
	lateBeat = beat + time.Millisecond // a longer gap between beats means that the process fell behind
	// queuedBeats is how many late beats may overtake a socket that is ready. The
	// runtime's queues are only roughly in order, once hundreds of goroutines wait.
	queuedBeats = 3
)

// watchdog remembers when this process was keeping up with its sockets. That
// tells events which a server sent together from ones that a late read merged.
// A stall shorter than lateBeat can go unseen.
type watchdog struct {
	pulse  pulse
	done   chan struct{}
	line   chan struct{} // held by the first of those who wait in catchUp
	beaten chan struct{} // has a value after each beat

	mu    sync.Mutex
	beats [1024]time.Time // a ring of the times at which it ran
	count int
	lost  time.Duration // the sum of the gaps that were late
}

// pulse is a timer. Its wait returns false once it has been stopped.
type pulse struct {
	wait func() bool
	stop func()
}

func newTickerPulse() pulse {
	ticker, stopped := time.NewTicker(beat), make(chan struct{})
	return pulse{
		wait: func() bool {
			select {
			case <-ticker.C:
				return true
			case <-stopped:
				return false
			}
		},
		stop: sync.OnceFunc(func() { close(stopped) }),
	}
}

// startWatchdog beats only once the readers, if there are any, have read what was waiting.
func startWatchdog(readers *readers) *watchdog {
	w := &watchdog{pulse: newPulse(), done: make(chan struct{}), line: make(chan struct{}, 1), beaten: make(chan struct{}, 1)}
	w.ran(time.Now())
	go func() {
		defer close(w.done)
		for w.pulse.wait() {
			if readers != nil {
				readers.readAll()
			}
			w.ran(time.Now())
		}
	}()
	return w
}

func (w *watchdog) stop() {
	w.pulse.stop()
	<-w.done
}

func (w *watchdog) ran(t time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count > 0 {
		w.lost += late(t.Sub(w.latest()))
	}
	w.beats[w.count%len(w.beats)] = t
	w.count++
	select {
	case w.beaten <- struct{}{}:
	default:
	}
}

func (w *watchdog) latest() time.Time { return w.beats[(w.count-1)%len(w.beats)] }

// late returns a gap between beats if it shows that the process fell behind, and otherwise 0.
func late(gap time.Duration) time.Duration {
	if gap > lateBeat {
		return gap
	}
	return 0
}

// stalled returns for how long in all the process has been behind up to now, which is t. A nil watchdog has seen no stall.
func (w *watchdog) stalled(t time.Time) time.Duration {
	if w == nil {
		return 0
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lost + late(t.Sub(w.latest()))
}

// catchUp waits for the next beat if that is overdue, first come first served.
// The sockets that are ready are read before each beat.
func (w *watchdog) catchUp(done <-chan struct{}) {
	select {
	case w.line <- struct{}{}:
	case <-done:
		return
	}
	defer func() { <-w.line }()
	for w.overdue() {
		select {
		case <-w.beaten:
		case <-done:
			return
		case <-w.done:
			return
		}
	}
}

func (w *watchdog) overdue() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.latest()) > beat
}

// behind returns for how long data may have lain unread at t: 0 if the process was keeping up.
func (w *watchdog) behind(t time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	oldest := max(0, w.count-len(w.beats))
	for i := w.count - 1; i >= oldest; i-- {
		last := w.beats[i%len(w.beats)]
		if last.After(t) {
			continue
		}
		// Sockets that woke together with the last beat may still be waiting
		// their turn, so the stalls that ended with it count as well.
		from := last
		for j := i - 1; j >= max(oldest, i-queuedBeats) && late(from.Sub(w.beats[j%len(w.beats)])) > 0; j-- {
			from = w.beats[j%len(w.beats)]
		}
		return late(t.Sub(from))
	}
	return math.MaxInt64 // longer ago than the ring reaches
}
