package wire

import (
	"net"
	"time"
)

// link is one connection. It notes when the bytes of each read arrived,
// underneath TLS. TLS reads only when it lacks the rest of a record, so the
// latest arrival is always that of the read which completed the data in hand.
type link struct {
	net.Conn             // the socket itself
	top         net.Conn // what HTTP is spoken over: the link, or TLS on it
	client      *Client
	socket      *socket // nil without kernel timestamps
	deadline    time.Time
	handshaking bool
	yielded     time.Duration // how long handshakes stood back for other streams
	arrivals
}

func newLink(c *Client, raw net.Conn) *link {
	l := &link{Conn: raw, client: c}
	l.top = l
	if tcp, ok := raw.(*net.TCPConn); ok {
		// A plain close would hold the port for a minute, which caps a client
		// at some 470 requests a second. A reset frees it at once.
		_ = tcp.SetLinger(0)
		if c.KernelStamps() {
			l.socket = newSocket(tcp, l)
		}
	}
	return l
}

// Read implements [net.Conn].
func (l *link) Read(p []byte) (int, error) {
	if l.socket != nil {
		n, err := l.socket.read(p)
		if l.handshaking {
			l.yield()
		}
		return n, err
	}
	n, err := l.Conn.Read(p)
	if n > 0 {
		l.advance(time.Now(), false)
	}
	return n, err
}

// yield lets streams be read before a handshake's public-key arithmetic.
func (l *link) yield() {
	start := time.Now()
	l.client.CatchUp(nil)
	l.yielded += time.Since(start)
}

// pump passes everything that arrives to take, until take or a read fails. Take must not wait, as other streams may share its goroutine.
func (l *link) pump(take func([]byte) error) error {
	if l.socket != nil {
		return l.socket.pump(take)
	}
	buf := make([]byte, 2<<10) // held while the stream waits, so small
	for {
		n, err := l.top.Read(buf)
		if n > 0 {
			if err := take(buf[:n]); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

// expire makes reads and writes fail from t on; the zero time is never.
func (l *link) expire(t time.Time) {
	l.deadline = t
	_ = l.SetDeadline(t) // fails only once closed, which the next read reports
	if l.socket != nil {
		l.socket.expire(t)
	}
}

// close drops the socket, with no TLS close_notify that could block.
func (l *link) close() {
	l.Close()
	if l.socket != nil {
		l.socket.close()
	}
}

// doubt returns how much earlier than the latest arrival its oldest bytes may
// have come: not before the arrival before it, nor while this process kept up.
func (l *link) doubt() time.Duration {
	if l.client.watchdog == nil {
		return 0
	}
	return min(l.latest.Sub(l.previous), l.client.watchdog.behind(l.latest))
}

// arrivals is when a connection's bytes came, on the monotonic clock.
type arrivals struct {
	latest, previous time.Time // the last two distinct arrivals
	stamped          bool      // latest is the kernel's
	unstamped        int       // reads that should have had a stamp and had none to trust

	stamp int64   // the kernel's latest, in Unix nanoseconds
	read  instant // the previous read
}

// instant is a reading of both clocks.
type instant struct {
	steady time.Time
	wall   int64 // Unix nanoseconds
}

func now() instant {
	t := time.Now()
	return instant{t, t.UnixNano()}
}

// clockStep is the least disagreement between the clocks that counts as a step.
const clockStep = 200 * time.Microsecond

// stepped reports whether the wall clock was set between the previous read and at.
func (a *arrivals) stepped(at instant) bool {
	return (time.Duration(at.wall-a.read.wall) - at.steady.Sub(a.read.steady)).Abs() > clockStep
}

// start forgets the handshake: nothing of the reply can have come before at.
func (a *arrivals) start(at instant) {
	*a = arrivals{latest: at.steady, previous: at.steady, read: at}
}

// note records a read made at at, whose newest bytes the kernel stamped, or did not if stamp is 0.
// Stamps are wall-clock times, so only a stamp's age is used, and none across a step.
func (a *arrivals) note(at instant, stamp int64) {
	switch age := time.Duration(at.wall - stamp); {
	case stamp != 0 && stamp == a.stamp:
		// More of the same arrival.
	case stamp == 0 || age < -clockStep || a.stepped(at):
		a.unstamped++
		a.advance(at.steady, false)
	default:
		a.advance(at.steady.Add(-max(age, 0)), true)
	}
	a.stamp, a.read = stamp, at
}

func (a *arrivals) advance(t time.Time, stamped bool) {
	if t.After(a.latest) {
		a.previous, a.latest, a.stamped = a.latest, t, stamped
	}
}
