package recorded

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// mooncakeBlock is the length of the prompt block that one of Mooncake's hash ids stands for.
const mooncakeBlock = 512

// blockSizes narrows down how many tokens one id stands for. A row has an id
// for each whole block of its prompt, and may have one for what is left over.
type blockSizes struct {
	least, most bound
	covering    int // the smallest size at which every prompt is covered by its ids
	bearable    int // the largest at which no row has more than one id too many
	fewest, all int // the fewest and the most ids of a row; 0 before the first
}

// A bound is a limit on the size, and the row that sets it.
type bound struct {
	size, ids int
	row       Row
}

func (b bound) String() string {
	return fmt.Sprintf("line %d has %d ids for %d tokens", b.row.Line, b.ids, b.row.Input)
}

func (s *blockSizes) add(row Row, ids int) {
	input := int(row.Input)
	if ids == 0 || input == 0 {
		return
	}
	if s.all == 0 {
		s.most.size, s.bearable, s.fewest = math.MaxInt, math.MaxInt, ids
	}
	s.fewest, s.all, s.covering = min(s.fewest, ids), max(s.all, ids), max(s.covering, (input+ids-1)/ids)
	if size := input/(ids+1) + 1; size > s.least.size {
		s.least = bound{size, ids, row}
	}
	if ids > 1 && (input-1)/(ids-1) < s.most.size {
		s.most = bound{(input - 1) / (ids - 1), ids, row}
	}
	if ids > 2 {
		s.bearable = min(s.bearable, (input-1)/(ids-2))
	}
}

// choose returns the size, or 0 if no row has ids. The format's usual one, if it has any, stands unless the rows show another.
func (s *blockSizes) choose(usual int) (int, error) {
	fits := func(size int) bool { return s.least.size <= size && size <= s.most.size }
	size := s.covering
	if power := 1 << max(0, bits.Len(uint(s.most.size))-1); s.all > 1 && fits(power) {
		size = power
	}
	if !fits(size) {
		size = s.most.size // no row has an id for what is left over
	}
	switch {
	case s.all == 0:
		return 0, nil
	case fits(usual):
		return usual, nil
	case fits(size) && (size < usual || usual == 0 || s.fewest < s.all):
		return size, nil
	case usual > 0 && usual <= s.bearable: // the ids name only the start of each prompt
		return usual, nil
	}
	return 0, fmt.Errorf("no block size fits every row, since %v and %v: "+
		"correct them, or leave the ids out with SLOBENCH_TRACE_COLUMNS=blocks=none", s.least, s.most)
}

// appendIDs appends the numbers of a JSON list to ids. An error reads on from the list.
func appendIDs(ids []uint64, list string) ([]uint64, error) {
	items, isList := strings.CutPrefix(list, "[")
	if !isList {
		return nil, errors.New("must be a list, such as [1, 2, 3]")
	}
	items = strings.TrimSpace(strings.TrimSuffix(items, "]"))
	if items == "" {
		return ids, nil
	}
	for item := range strings.SplitSeq(items, ",") { // ids are the bulk of a trace, and gjson would read each as a float too
		if len(ids) == mostBlocks {
			return nil, errors.New("has more than 65536 ids")
		}
		if id, ok := plainID(item); ok {
			ids = append(ids, id)
			continue
		}
		text := strings.TrimSuffix(strings.Trim(strings.TrimSpace(item), `"`), ".0")
		id, err := strconv.ParseUint(strings.TrimPrefix(text, "-"), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("holds %s, which is not a whole number of up to 64 bits", textfile.Quote(text))
		}
		if text[0] == '-' {
			id = -id
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// plainID reads digits that are too few to overflow, behind at most one space. It is much faster than package strconv.
func plainID(item string) (id uint64, ok bool) {
	item = strings.TrimPrefix(item, " ")
	for _, b := range []byte(item) {
		if b < '0' || b > '9' {
			return 0, false
		}
		id = 10*id + uint64(b-'0')
	}
	return id, len(item) > 0 && len(item) < len("18446744073709551615")
}
