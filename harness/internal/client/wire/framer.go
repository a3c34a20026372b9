package wire

import "bytes"

// Framing is how a stream is divided into events.
type Framing int

const (
	// SSE is server-sent events as the HTML standard defines them.
	SSE Framing = iota
	// NDJSON is an event on each line.
	NDJSON
)

// Event is one event of a stream. Data is valid only until the handler returns.
type Event struct {
	Data    []byte
	IsError bool // SSE named it "error"
}

// framer finds the events in a stream, wherever its bytes are cut.
type framer struct {
	framing Framing
	begun   bool   // past the first line, and so past a byte order mark
	afterCR bool   // the last byte ended a line with CR, so an LF now is part of that ending
	line    []byte // the start of an unfinished line
	data    []byte // the data lines of an unfinished event, each with an LF
	isError bool
	stray   []byte // the first lines that SSE ignores and that are no comment
}

// keptBuffer is the largest buffer that a stream keeps between events.
const keptBuffer = 4 << 10

// next consumes p up to the end of the first event in it. Without one, ok is false and rest is empty.
func (f *framer) next(p []byte) (event Event, rest []byte, ok bool, err error) {
	for len(p) > 0 {
		if f.afterCR {
			f.afterCR = false
			if p[0] == '\n' {
				p = p[1:]
				continue
			}
		}
		end := f.lineEnd(p)
		if len(f.data)+len(f.line)+end > MaxEvent {
			return Event{}, nil, false, tooLarge("an event", MaxEvent)
		}
		if end == len(p) {
			f.line = append(f.line, p...)
			break
		}
		line := p[:end]
		if len(f.line) > 0 {
			line = append(f.line, line...)
			f.line = emptied(line)
		}
		if p[end] == '\r' {
			f.afterCR = end+1 == len(p)
			if !f.afterCR && p[end+1] == '\n' {
				end++
			}
		}
		p = p[end+1:]
		event, ok = f.take(line)
		if ok {
			return event, p, true, nil
		}
	}
	return Event{}, nil, false, nil
}

// lineEnd returns the index of the byte that ends the first line of p, or len(p).
func (f *framer) lineEnd(p []byte) int {
	end := bytes.IndexByte(p, '\n')
	if end < 0 {
		end = len(p)
	}
	if f.framing == SSE {
		if cr := bytes.IndexByte(p[:end], '\r'); cr >= 0 {
			return cr
		}
	}
	return end
}

// take consumes a line and returns the event that it completes, if any.
func (f *framer) take(line []byte) (Event, bool) {
	if !f.begun {
		f.begun, line = true, bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	if f.framing == NDJSON {
		line = bytes.TrimSpace(line)
		return Event{Data: line}, len(line) > 0
	}
	if len(line) == 0 {
		data, isError := f.data, f.isError
		f.data, f.isError = emptied(data), false
		if len(data) == 0 {
			return Event{}, false
		}
		return Event{Data: data[:len(data)-1], IsError: isError}, true
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(field) {
	case "data":
		f.data = append(append(f.data, value...), '\n')
	case "event":
		f.isError = string(value) == "error"
	case "", "id", "retry":
	default:
		if room := MaxError - len(f.stray); room > 0 {
			f.stray = append(append(f.stray, line[:min(len(line), room)]...), '\n')
		}
	}
	return Event{}, false
}

// finish consumes a last line that has no ending. SSE discards an unfinished event.
func (f *framer) finish() (Event, bool) {
	if len(f.line) == 0 {
		return Event{}, false
	}
	event, ok := f.take(f.line)
	return event, ok && f.framing == NDJSON
}

func emptied(buf []byte) []byte {
	if cap(buf) > keptBuffer {
		return nil
	}
	return buf[:0]
}
