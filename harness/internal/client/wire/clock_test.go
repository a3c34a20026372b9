package wire

import (
	"context"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ms = time.Millisecond

func TestArrivalComesFromTheAgeOfAStamp(t *testing.T) {
	start := time.Unix(1000, 0)
	const epoch = int64(1e18) // of the wall clock, which has nothing to do with the other
	wall := func(d time.Duration) int64 { return epoch + int64(d) }
	for name, tc := range map[string]struct {
		step      time.Duration // of the wall clock, before a read at 100 ms
		stamp     int64
		want      time.Duration
		unstamped int
	}{
		"a late read keeps the early time": {0, wall(30 * ms), 30 * ms, 0},
		"no stamp gives the read's time":   {0, 0, 100 * ms, 1},
		"a step forward after the stamp":   {time.Hour, wall(30 * ms), 100 * ms, 1},
		"a small step forward":             {20 * ms, wall(30 * ms), 100 * ms, 1},
		"a step back after the stamp":      {-time.Hour, wall(30 * ms), 100 * ms, 1},
		"a stamp from the future":          {0, wall(time.Second), 100 * ms, 1},
		"nothing precedes the request":     {0, wall(-time.Second), 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var a arrivals
			a.start(instant{start, epoch})
			a.note(instant{start.Add(100 * ms), wall(100*ms + tc.step)}, tc.stamp)
			assert.Equal(t, tc.want, a.latest.Sub(start))
			assert.Equal(t, tc.unstamped, a.unstamped)

			a.note(instant{start.Add(200 * ms), wall(200*ms + tc.step)}, wall(150*ms+tc.step))
			assert.Equal(t, 150*ms, a.latest.Sub(start), "the next stamp is good again")
			a.note(instant{start.Add(210 * ms), wall(210*ms+tc.step) - 40}, wall(150*ms+tc.step))
			assert.Equal(t, 150*ms, a.latest.Sub(start), "one stamp is one arrival, whatever the clocks' jitter")
		})
	}
}

func TestWatchdogBoundsHowLongDataLayUnread(t *testing.T) {
	start := time.Unix(1000, 0)
	var w watchdog
	for _, at := range []time.Duration{0, 2, 4, 6, 76, 78, 80} {
		w.ran(start.Add(at * ms))
	}
	for name, tc := range map[string]struct{ at, want time.Duration }{
		"keeping up":               {5 * ms, 0},
		"within a stall":           {50 * ms, 44 * ms},
		"just after a stall":       {77 * ms, 71 * ms},
		"recovered":                {79 * ms, 0},
		"a stall that still lasts": {100 * ms, 20 * ms},
		"before what is recalled":  {-ms, math.MaxInt64},
	} {
		assert.Equal(t, tc.want, w.behind(start.Add(tc.at)), name)
	}
}

func TestStallsInARowAddUp(t *testing.T) {
	start := time.Unix(1000, 0)
	var w watchdog
	for _, at := range []time.Duration{0, 2, 12, 22, 32, 42, 44} {
		w.ran(start.Add(at * ms))
	}
	assert.Equal(t, 21*ms, w.behind(start.Add(23*ms)), "back to the last beat that was on time")
	assert.Equal(t, 31*ms, w.behind(start.Add(43*ms)), "but no socket waits through more than three")
	assert.Equal(t, 40*ms, w.stalled(start.Add(45*ms)))
	assert.Equal(t, 46*ms, w.stalled(start.Add(50*ms)), "with a stall that still lasts")
}

// manualWatchdog returns one that beats only when it is told to.
func manualWatchdog() *watchdog {
	w := &watchdog{done: make(chan struct{}), line: make(chan struct{}, 1), beaten: make(chan struct{}, 1)}
	w.ran(time.Now())
	return w
}

func TestCostlyWorkWaitsOnlyWhileABeatIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := manualWatchdog()
		waits := func(after time.Duration) bool {
			time.Sleep(after)
			var through atomic.Bool
			go func() {
				w.catchUp(nil)
				through.Store(true)
			}()
			synctest.Wait()
			waited := !through.Load()
			w.ran(time.Now())
			synctest.Wait()
			assert.True(t, through.Load(), "a beat lets it through")
			return waited
		}
		assert.False(t, waits(ms))
		assert.True(t, waits(10*ms))
		assert.False(t, waits(beat), "the beat that ended the stall has read what was waiting")
		assert.True(t, waits(beat+1))

		time.Sleep(10 * ms)
		close(w.done)
		w.catchUp(nil) // a closed client holds nobody
	})
}

func TestThoseWhoWaitForABeatCanAllGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := manualWatchdog()
		time.Sleep(10 * ms)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		var waiters sync.WaitGroup
		for range 100 {
			waiters.Go(func() { w.catchUp(ctx.Done()) })
		}
		waiters.Wait()
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestAStallWhileDiallingIsNotTheServersTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := piped(t, nil, writes(plainHead))
		c, w := e.target.client, manualWatchdog()
		dial := c.config.Dial
		c.config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			for _, gap := range []time.Duration{beat, 50 * ms, beat} {
				time.Sleep(gap)
				w.ran(time.Now())
			}
			return dial(ctx, network, addr)
		}
		c.watchdog = w
		defer func() { c.watchdog = nil }()

		ahead := e.target.Prepare(http.MethodGet, http.Header{}, nil)
		cost, err := ahead.Connect(t.Context(), 0)
		require.NoError(t, err)
		ahead.Close()
		assert.Equal(t, 2*beat, cost)

		_, err = stream(t.Context(), e)
		require.NoError(t, err)
		assert.Equal(t, 2*beat, e.Connecting)
	})
}

func TestOnlyALateReaderPutsTheLongestGapInDoubt(t *testing.T) {
	for name, tc := range map[string]struct{ freeze, pause, longest, doubt time.Duration }{
		"the server freezes": {4000 * ms, 0, 4000 * ms, 0},
		"the client pauses":  {20 * ms, 4000 * ms, 4000 * ms, 3980 * ms},
		"both, apart":        {3000 * ms, 4000 * ms, 4000 * ms, 1000 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, l := manualWatchdog(), &link{client: &Client{}}
				l.client.watchdog = w
				s := streamer{link: l, handle: allOutput}
				arrive := func(events int) {
					l.advance(time.Now(), true)
					require.NoError(t, s.feed([]byte(strings.Repeat("data: a\n\n", events))))
				}
				arrive(1)
				for range tc.freeze / beat {
					time.Sleep(beat)
					w.ran(time.Now())
				}
				arrive(2)
				time.Sleep(tc.pause)
				arrive(200)
				got := s.result()
				assert.Equal(t, []time.Duration{tc.longest, tc.doubt}, []time.Duration{got.LongestGap, got.GapDoubt})
				var paused time.Duration
				for _, p := range got.Pauses {
					paused += p.Length
				}
				assert.Equal(t, tc.freeze.Truncate(time.Second), paused, "only the server's pauses are kept")
			})
		})
	}
}

func TestAStreamKeepsItsLongestPausesInOrder(t *testing.T) {
	l := &link{client: &Client{}}
	s, at := streamer{link: l, handle: allOutput}, time.Now()
	for _, gap := range []time.Duration{0, 900, 300, 249, 400, 5000, 260, 500, 600, 700, 800, 250} {
		at = at.Add(gap * ms)
		l.advance(at, true)
		require.NoError(t, s.feed([]byte("data: a\n\n")))
	}
	var kept []int64
	for _, p := range s.result().Pauses {
		kept = append(kept, p.Length.Milliseconds())
	}
	assert.Equal(t, []int64{900, 300, 400, 5000, 500, 600, 700, 800}, kept)
	assert.Equal(t, s.First, s.Pauses[0].From)
}

func TestPulsesBeatUntilStopped(t *testing.T) {
	for _, p := range []pulse{newPulse(), newTickerPulse()} {
		assert.True(t, p.wait())
		p.stop()
		assert.Eventually(t, func() bool { return !p.wait() }, time.Minute, ms)
	}
}
