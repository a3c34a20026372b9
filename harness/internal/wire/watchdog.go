package wire

import (
	"math"
	"sync"
	"time"
)

const (
	beat     = 2 * time.Millisecond
	lateBeat = beat + time.Millisecond // a longer gap between beats means that the process fell behind
)

// watchdog remembers when this process was keeping up with its sockets. That
// tells events which a server sent together from ones that a late read merged.
// A stall shorter than lateBeat can go unseen.
type watchdog struct {
	pulse pulse
	done  chan struct{}

	mu    sync.Mutex
	beats [1024]time.Time // a ring of the times at which it ran
	count int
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

func startWatchdog() *watchdog {
	w := &watchdog{pulse: newPulse(), done: make(chan struct{})}
	w.ran(time.Now())
	go func() {
		defer close(w.done)
		for w.pulse.wait() {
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
	w.beats[w.count%len(w.beats)] = t
	w.count++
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
		// their turn, so a stall that ended with it counts as well.
		if before := w.beats[max(i-1, oldest)%len(w.beats)]; last.Sub(before) > lateBeat {
			return t.Sub(before)
		}
		if since := t.Sub(last); since > lateBeat {
			return since
		}
		return 0
	}
	return math.MaxInt64 // longer ago than the ring reaches
}
