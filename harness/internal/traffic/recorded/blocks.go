package recorded

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode"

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
	if input == 0 {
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

// appendIDs appends the numbers of a list to blocks, as a [Trace] holds them, and counts them. An error reads on from the list.
func appendIDs(blocks []byte, list string) (_ []byte, ids int, _ error) {
	const most = 1 << 16 // in Mooncake's blocks a prompt of 33 million tokens, and in Bailian's of one million
	items := strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(list, "["), "]"))
	if !strings.Contains(items, ",") { // a table's cell avoids the table's own separator
		items = strings.Join(strings.FieldsFunc(items, func(r rune) bool { return r == '|' || r == ';' || unicode.IsSpace(r) }), ",")
	}
	ids = strings.Count(items, ",") + 1
	switch {
	case items == "":
		return blocks, 0, nil
	case ids > most:
		return nil, 0, fmt.Errorf("has more than %d ids", most)
	}
	var previous uint64
	for item := range strings.SplitSeq(items, ",") { // ids are the bulk of a trace, and gjson would read each as a float too
		id, err := strconv.ParseUint(strings.TrimPrefix(item, " "), 10, 64)
		if err != nil {
			text := strings.TrimSuffix(strings.Trim(strings.TrimSpace(item), `"`), ".0")
			id, err = strconv.ParseUint(strings.TrimPrefix(text, "-"), 10, 64)
			if err != nil {
				return nil, 0, fmt.Errorf("holds %s, which is not a whole number of up to 64 bits", textfile.Quote(text))
			} else if text[0] == '-' {
				id = -id
			}
		}
		blocks, previous = binary.AppendVarint(blocks, int64(id-previous)), id
	}
	return blocks, ids, nil
}
