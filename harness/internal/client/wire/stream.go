package wire

import (
	"cmp"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Stream is what reading a streamed reply showed: above all, when its output events arrived.
type Stream struct {
	Events      int // output events
	Bursts      int // distinct arrivals that carried them
	First, Last time.Time
	LongestGap  time.Duration

	// A kernel stamp is that of the newest bytes waiting, so an event that was
	// read late can carry the stamp of what followed it. These bound how much
	// earlier First and Last may have been; they are 0 while the client keeps up.
	FirstDoubt, LastDoubt time.Duration
	GapDoubt              time.Duration // the same for how much shorter LongestGap may have been

	// Pauses are the longest gaps that no late read can explain, in order.
	Pauses []Pause

	// Stray holds the first lines that were no part of any event, such as a plain JSON body.
	Stray []byte
}

// A Pause is a gap between two output events, of [record.ShortestPause] or more.
type Pause struct {
	From   time.Time
	Length time.Duration
}

// mostPauses bounds those of a stream, since a very slow server makes one after each token.
const mostPauses = 8

// Handler is given each event and says whether it is output. An error, which must be a [Failure], ends the stream after it.
// It must not wait, as other streams may share its goroutine.
type Handler func(Event) (output bool, err error)

// Stream reads the body as events, to its end or to the first error.
// While handle runs, [Response.Arrival] is the arrival of its event.
func (r *Response) Stream(framing Framing, handle Handler) (Stream, error) {
	s := streamer{link: r.link, handle: handle, framer: framer{framing: framing}}
	err := r.each(s.feed)
	if err == nil {
		if event, ok := s.finish(); ok {
			err = s.dispatch(event)
		}
	}
	return s.result(), err
}

type streamer struct {
	Stream
	framer
	link   *link
	handle Handler
	size   int
	newest bool // nothing has been seen since the last output event

	gap     time.Duration // before the last output event
	sureGap time.Duration // the longest that no late read can explain
}

func (s *streamer) result() Stream {
	s.followed()
	s.Stray, s.GapDoubt = s.stray, s.LongestGap-s.sureGap
	return s.Stream
}

func (s *streamer) feed(p []byte) error {
	s.size += len(p)
	if s.size > MaxStream {
		return tooLarge("the stream", MaxStream)
	}
	for len(p) > 0 {
		s.followed()
		event, rest, ok, err := s.next(p)
		if !ok {
			return err
		}
		if err := s.dispatch(event); err != nil {
			return err
		}
		p = rest
	}
	return nil
}

func (s *streamer) dispatch(event Event) error {
	output, err := s.handle(event)
	if !output {
		return err
	}
	at := s.link.latest
	s.Events++
	if s.Events == 1 {
		s.First, s.Bursts = at, 1
	} else {
		s.gap = at.Sub(s.Last)
	}
	if s.gap > 0 {
		s.Bursts++
		s.LongestGap = max(s.LongestGap, s.gap)
	}
	s.Last, s.LastDoubt, s.newest = at, 0, true
	if !s.link.stamped {
		s.followed() // the time of a read is as late as the reader, whatever the read held
	}
	return err
}

// followed notes that something came after the last output event, if only the
// end of the body. Where it came in the same arrival, that may not be the event's own.
func (s *streamer) followed() {
	if !s.newest {
		return
	}
	s.newest = false
	if s.link.latest.Equal(s.Last) {
		s.LastDoubt = s.link.doubt()
		if s.Events == 1 {
			s.FirstDoubt = s.LastDoubt
		}
	}
	sure := s.gap - s.LastDoubt
	s.sureGap = max(s.sureGap, sure)
	if sure >= time.Duration(record.ShortestPause)*time.Millisecond {
		s.pause(Pause{From: s.Last.Add(-s.gap), Length: sure})
	}
}

func (s *streamer) pause(p Pause) {
	s.Pauses = append(s.Pauses, p)
	if len(s.Pauses) > mostPauses {
		i := slices.Index(s.Pauses, slices.MinFunc(s.Pauses, func(a, b Pause) int { return cmp.Compare(a.Length, b.Length) }))
		s.Pauses = slices.Delete(s.Pauses, i, i+1)
	}
}
