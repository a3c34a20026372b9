package schedule

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"math"
	"strconv"
	"strings"
)

// Hash identifies a schedule, so that two runs, or a run and a simulator's
// prediction, can be shown to have faced the same load. It is the SHA-256 of
// the schedule written as a simulator trace: CSV with CRLF line ends.
type Hash struct{ sum hash.Hash }

// NewHash returns the hash of an empty schedule.
func NewHash() Hash {
	h := Hash{sha256.New()}
	_, _ = io.WriteString(h.sum, "arrived_at,num_prefill_tokens,num_decode_tokens,slo_ttft_ms\r\n") // a hash never fails
	return h
}

// Add appends a request. A limit that is NaN leaves its column empty.
func (h Hash) Add(atSeconds float64, input, output int, ttftLimitMS float64) {
	limit := strconv.FormatFloat(ttftLimitMS, 'f', -1, 64)
	if math.IsNaN(ttftLimitMS) {
		limit = ""
	} else if !strings.Contains(limit, ".") {
		limit += ".0"
	}
	fmt.Fprintf(h.sum, "%.12f,%d,%d,%s\r\n", atSeconds, input, output, limit)
}

// Sum returns the hash in hexadecimal.
func (h Hash) Sum() string { return hex.EncodeToString(h.sum.Sum(nil)) }
