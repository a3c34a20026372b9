package wire

import (
	"compress/gzip"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// A gunzipper decodes gzip (RFC 1951 and 1952), and passes on all that it has decoded before it waits for more input, as zlib does.
// Package flate keeps that back until the sender marks a flush, which HAProxy never does.
type gunzipper struct {
	next func() ([]byte, bool)
	take func([]byte) error
	err  error // the first, after which every bit is 0

	in         []byte
	held, have uint // the bits that are left of a byte, and how many
	out        []byte
	given      int    // of out
	sum, size  uint32 // of the member so far
}

// window is how far back a match may reach.
const window = 32 << 10

var errDeflate = errors.New("invalid deflate data")

// run decodes each member in turn. It returns [io.EOF] if the input ends after a whole one.
func (z *gunzipper) run() error {
	var header gzip.Reader
	for z.err == nil {
		z.fail(header.Reset(z))
		z.out, z.given, z.sum, z.size = z.out[:0], 0, 0, 0
		for last := false; !last && z.err == nil; {
			last = z.bits(1) == 1
			z.block()
		}
		z.flush()
		z.have = 0
		if z.bits(32) != uint(z.sum) || z.bits(32) != uint(z.size) {
			z.fail(gzip.ErrChecksum)
		}
	}
	return z.err
}

func (z *gunzipper) fail(err error) {
	if z.err == nil {
		z.err = err
	}
}

func (z *gunzipper) flush() {
	if fresh := z.out[z.given:]; len(fresh) > 0 && z.err == nil {
		z.sum, z.size = crc32.Update(z.sum, crc32.IEEETable, fresh), z.size+uint32(len(fresh))
		z.fail(z.take(fresh))
	}
	if len(z.out) > 2*window {
		z.out = slices.Delete(z.out, 0, len(z.out)-window)
	}
	z.given = len(z.out)
}

// ReadByte and Read let package gzip read a header, and no more.
func (z *gunzipper) ReadByte() (byte, error) {
	for more := true; len(z.in) == 0; z.in, more = z.next() {
		z.flush()
		if !more || z.err != nil {
			return 0, io.EOF
		}
	}
	b := z.in[0]
	z.in = z.in[1:]
	return b, nil
}

func (z *gunzipper) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if p[n], err = z.ReadByte(); err != nil {
			break
		}
		n++
	}
	return n, err
}

// bits reads a number, from its lowest bit up.
func (z *gunzipper) bits(n int) (value uint) {
	for i := 0; i < n && z.err == nil; i++ {
		if z.have == 0 {
			b, err := z.ReadByte()
			if err != nil {
				z.fail(io.ErrUnexpectedEOF)
			}
			z.held, z.have = uint(b), 8
		}
		value |= z.held & 1 << i
		z.held, z.have = z.held>>1, z.have-1
	}
	return value
}

func (z *gunzipper) block() {
	switch z.bits(2) {
	case 0:
		z.have = 0
		n := z.bits(16)
		if n != z.bits(16)^0xffff {
			z.fail(errDeflate)
		}
		for ; n > 0 && z.err == nil; n-- {
			z.put(byte(z.bits(8)))
		}
	case 1:
		z.symbols(fixedLiterals, fixedDistances)
	case 2:
		z.symbols(z.codes())
	default:
		z.fail(errDeflate)
	}
}

func (z *gunzipper) put(b byte) {
	z.out = append(z.out, b)
	if len(z.out)-z.given >= window {
		z.flush()
	}
}

// symbols decodes the literals and matches of a block.
func (z *gunzipper) symbols(literals, distances code) {
	const end, longest, farthest = 256, 285, 29
	for s := z.symbol(literals); s != end && z.err == nil; s = z.symbol(literals) {
		if s < end {
			z.put(byte(s))
			continue
		}
		length := 258
		if s != longest {
			length = 3 + z.ranged(s-end-1, 4)
		}
		d := z.symbol(distances)
		distance := 1 + z.ranged(d, 2)
		if s > longest || d > farthest || distance > len(z.out) {
			z.fail(errDeflate)
		}
		for ; length > 0 && z.err == nil; length-- {
			z.put(z.out[len(z.out)-distance])
		}
	}
}

// ranged reads the number that a symbol stands for, where each group of so many symbols covers twice the range of the last.
func (z *gunzipper) ranged(symbol, group int) int {
	if symbol < group {
		return symbol
	}
	extra := symbol/group - 1
	return (group+symbol%group)<<extra + int(z.bits(extra))
}

// codes reads those that a block brings along.
func (z *gunzipper) codes() (literals, distances code) {
	ofLiterals := 257 + int(z.bits(5))
	all := ofLiterals + 1 + int(z.bits(5))
	order := []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	own := make([]int, len(order))
	for _, s := range order[:4+z.bits(4)] {
		own[s] = int(z.bits(3))
	}
	var lengths []int
	for ofLengths := newCode(own); len(lengths) < all && z.err == nil; {
		switch s := z.symbol(ofLengths); {
		case s < 16:
			lengths = append(lengths, s)
		case s == 17:
			lengths = append(lengths, make([]int, 3+z.bits(3))...)
		case s == 18:
			lengths = append(lengths, make([]int, 11+z.bits(7))...)
		case len(lengths) > 0:
			lengths = append(lengths, slices.Repeat(lengths[len(lengths)-1:], 3+int(z.bits(2)))...)
		default:
			z.fail(errDeflate)
		}
	}
	if len(lengths) != all {
		z.fail(errDeflate)
		return code{}, code{}
	}
	return newCode(lengths[:ofLiterals]), newCode(lengths[ofLiterals:])
}

// A code is a canonical Huffman code: the symbols of each length in bits, in order.
type code [][]int

var (
	fixedLiterals = newCode(slices.Concat(
		slices.Repeat([]int{8}, 144), slices.Repeat([]int{9}, 112), slices.Repeat([]int{7}, 24), slices.Repeat([]int{8}, 8)))
	fixedDistances = newCode(slices.Repeat([]int{5}, 30))
)

func newCode(lengths []int) code {
	c := make(code, 16)
	for symbol, length := range lengths {
		c[length] = append(c[length], symbol)
	}
	return c[1:]
}

func (z *gunzipper) symbol(c code) int {
	index := 0
	for _, symbols := range c {
		index = index<<1 | int(z.bits(1))
		if index < len(symbols) {
			return symbols[index]
		}
		index -= len(symbols)
	}
	z.fail(errDeflate)
	return 0
}
