package recorded

import (
	"encoding/binary"
	"errors"
	"time"
)

const (
	pageBits = 20
	pageSize = 1 << pageBits
	// mostBlocks keeps a row within one page. In Mooncake's blocks it is a prompt of 33 million tokens, and in Bailian's of one million.
	mostBlocks = 1 << 16
)

// A detail is what few traces say of a row, and a [Row] therefore has no room for.
type detail struct {
	session, parent uint32 // the row continues the latest one whose session is its parent; 0 for none
	images          int32
	follows         bool // it is due delay after the reply to that row, and not at a time of its own
	delay           time.Duration
}

// A detailStore holds every row's hash ids and detail. Ids mostly count up by one, so each
// is kept as a varint of its difference from the one before: about a byte.
type detailStore struct {
	pages   [][]byte
	scratch []byte
}

// add stores d and up to mostBlocks ids, and returns their place, which is 0 only if both are empty.
func (s *detailStore) add(ids []uint64, d detail) (uint32, error) {
	if len(ids) == 0 && d == (detail{}) {
		return 0, nil
	}
	s.scratch = s.scratch[:0]
	var previous uint64
	for _, id := range ids {
		s.scratch = binary.AppendVarint(s.scratch, int64(id-previous))
		previous = id
	}
	head := uint64(len(s.scratch)) << 1 // its lowest bit says that a detail follows the ids
	if d != (detail{}) {
		head |= 1
		for _, n := range [...]uint64{uint64(d.session), uint64(d.parent), uint64(d.images), d.pause()} {
			s.scratch = binary.AppendUvarint(s.scratch, n)
		}
	}
	if n := len(s.pages); n == 0 || len(s.pages[n-1])+binary.MaxVarintLen32+len(s.scratch) > pageSize {
		if n+1 == 1<<(32-pageBits) {
			return 0, errors.New("does not fit, because the trace would take over 4 GiB of memory: split the file")
		}
		s.pages = append(s.pages, make([]byte, 0, pageSize))
	}
	page := &s.pages[len(s.pages)-1]
	place := uint32(len(s.pages)<<pageBits | len(*page))
	*page = append(binary.AppendUvarint(*page, head), s.scratch...)
	return place, nil
}

// pause is follows and delay in one number.
func (d detail) pause() uint64 {
	if !d.follows {
		return 0
	}
	return uint64(d.delay) + 1
}

// at returns the encoded ids and the detail at a place.
func (s *detailStore) at(place uint32) (ids []byte, d detail) {
	if place == 0 {
		return nil, d
	}
	stored := s.pages[place>>pageBits-1][place%pageSize:]
	next := func() uint64 {
		value, n := binary.Uvarint(stored)
		stored = stored[n:]
		return value
	}
	head := next()
	ids, stored = stored[:head>>1], stored[head>>1:]
	if head&1 != 0 {
		d.session, d.parent, d.images = uint32(next()), uint32(next()), int32(next())
		if pause := next(); pause > 0 {
			d.follows, d.delay = true, time.Duration(pause-1)
		}
	}
	return ids, d
}
