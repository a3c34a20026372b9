package workload

import (
	"maps"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// blocks is a set of the ids by which a trace names the parts of its prompts.
type blocks map[uint64]bool

func (b blocks) add(ids []uint64) {
	for _, id := range ids {
		b[id] = true
	}
}

// A blockCache holds the blocks that earlier requests had. Like a server's, it has room for only so many.
type blockCache struct{ newer, older blocks }

func newBlockCache(known blocks) *blockCache { return &blockCache{newer: blocks{}, older: known} }

// deduct takes from a row's demand the leading blocks that are in the cache, and adds all of its blocks.
func (c *blockCache) deduct(trace *recorded.Trace, row recorded.Row, d *demand) {
	const room = 1 << 18
	if d.uncached < d.input {
		return
	}
	if len(c.newer) > room {
		c.newer, c.older = blocks{}, c.newer
	}
	leading := true
	for _, id := range trace.Blocks(row) {
		leading = leading && (c.newer[id] || c.older[id])
		c.newer[id] = true
		if leading {
			d.uncached = max(1, d.uncached-trace.BlockTokens)
		}
	}
}

// recent returns the blocks of the rows just before so many arrivals of r, going back as many rows as those span.
//
// In a loop, a block comes round once a cycle. So a server that keeps these from cycle to cycle would also have had
// them in production, while one that was last used longer ago might have been evicted.
func (r *Replay) recent(first, n int) blocks {
	known := blocks{}
	from, to := int(r.arrivals[first]), int(r.arrivals[first+n-1])+1
	for i := max(0, 2*from-to); i < from && r.trace.HasBlocks(); i++ {
		known.add(r.trace.Blocks(r.trace.Rows[i]))
	}
	return known
}

// Primers returns requests that show a server the blocks which it would have had before a loop of r that begins with some arrival.
func (r *Replay) Primers(nonce uint64, first int) (primers []Request) {
	had, shown := blocks{}, blocks{}
	maps.Copy(had, r.known)
	for index := 0; index < r.Len() && r.trace.HasBlocks(); index++ {
		for t := range r.turnsOf(index) {
			ids, wanted := r.trace.Blocks(t.opening), lo.Ternary(index < first, r.known, had)
			leading := ids[:len(ids)-len(lo.DropWhile(ids, func(id uint64) bool { return wanted[id] }))]
			if len(leading) > 0 && !shown[leading[len(leading)-1]] && t.carry == CarryNothing && r.fitting(t) {
				t.added, t.Output = min(t.added, len(leading)*r.trace.BlockTokens), 1
				primers = append(primers, r.request(t, nonce, index, 0))
				shown.add(leading)
			}
			if index < first {
				had.add(ids)
			}
		}
	}
	return primers
}
