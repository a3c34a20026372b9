package sim

import (
	"container/list"
	"hash/maphash"
	"slices"
	"sync"
)

const blockTokens = 16

// A prefixCache remembers whole blocks of prompts, and forgets the least
// recently stored. A block's hash covers everything before it too.
type prefixCache struct {
	capacity int // blocks
	seed     maphash.Seed

	mu            sync.Mutex
	blocks        map[uint64]*list.Element
	order         list.List // of hashes, newest first
	queries, hits int64     // tokens
}

func newPrefixCache(tokens int) *prefixCache {
	return &prefixCache{capacity: tokens / blockTokens, seed: maphash.MakeSeed(), blocks: map[uint64]*list.Element{}}
}

// hash returns the hashes of a prompt's whole blocks, and never nil.
func (c *prefixCache) hash(salt string, prompt []uint32) []uint64 {
	type link struct {
		previous uint64
		tokens   [blockTokens]uint32
	}
	hashes := make([]uint64, len(prompt)/blockTokens)
	previous := maphash.String(c.seed, salt)
	for i := range hashes {
		previous = maphash.Comparable(c.seed, link{previous, [blockTokens]uint32(prompt[i*blockTokens:])})
		hashes[i] = previous
	}
	return hashes
}

// lookup returns how many of a prompt's tokens are cached. The last token is
// always computed, since it yields the first output.
func (c *prefixCache) lookup(hashes []uint64, promptTokens int) int {
	if hashes == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n := 0
	for n < (promptTokens-1)/blockTokens && c.blocks[hashes[n]] != nil {
		n++
	}
	c.queries += int64(promptTokens)
	c.hits += int64(n * blockTokens)
	return n * blockTokens
}

// store adds blocks from last to first, so that a prompt's end is forgotten before its start.
func (c *prefixCache) store(hashes []uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range slices.Backward(hashes) {
		if known := c.blocks[h]; known != nil {
			c.order.MoveToFront(known)
			continue
		}
		c.blocks[h] = c.order.PushFront(h)
		if len(c.blocks) > c.capacity {
			delete(c.blocks, c.order.Remove(c.order.Back()).(uint64))
		}
	}
}

func (c *prefixCache) counts() (queries, hits int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queries, c.hits
}
