package recorded

import (
	"encoding/binary"
	"errors"
)

const (
	pageBits = 20
	pageSize = 1 << pageBits
	// mostBlocks keeps a row within one page. It is a prompt of 33 million tokens.
	mostBlocks = 1 << 16
)

// A blockStore holds every row's hash ids. Ids mostly count up by one, so each
// is kept as a varint of its difference from the one before: about a byte.
type blockStore struct {
	pages   [][]byte
	scratch []byte
}

// add stores ids and returns their place, which is 0 only if there are none.
func (s *blockStore) add(ids []uint64) (uint32, error) {
	if len(ids) == 0 {
		return 0, nil
	}
	if len(ids) > mostBlocks {
		return 0, errors.New("hash_ids has more than 65536 ids")
	}
	s.scratch = s.scratch[:0]
	var previous uint64
	for _, id := range ids {
		s.scratch = binary.AppendVarint(s.scratch, int64(id-previous))
		previous = id
	}
	if n := len(s.pages); n == 0 || len(s.pages[n-1])+binary.MaxVarintLen32+len(s.scratch) > pageSize {
		if n+1 == 1<<(32-pageBits) {
			return 0, errors.New("the trace's hash_ids take more than 4 GiB: split the file")
		}
		s.pages = append(s.pages, make([]byte, 0, pageSize))
	}
	page := &s.pages[len(s.pages)-1]
	place := uint32(len(s.pages)<<pageBits | len(*page))
	*page = append(binary.AppendUvarint(*page, uint64(len(s.scratch))), s.scratch...)
	return place, nil
}

// at returns the encoded ids at a place.
func (s *blockStore) at(place uint32) []byte {
	if place == 0 {
		return nil
	}
	stored := s.pages[place>>pageBits-1][place%pageSize:]
	size, n := binary.Uvarint(stored)
	return stored[n:][:size]
}
