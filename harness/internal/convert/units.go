package convert

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/benchfile"
)

// The units of figures that slobench does not measure itself. Stored baselines hold them, so they never change.
const (
	batchTime   = "batch-sec"   // one offline batch, from submission to its last token
	elapsedTime = "elapsed-sec" // a whole offline run
	totalRate   = "total-tok/s" // prompt and generated tokens together
	inputRate   = "input-tok/s"
	prefillTime = "server-prefill-sec"
	completed   = "completed-reqs" // where a file does not say how many failed
)

// better returns the direction of any unit that this package writes.
func better(unit string) benchfile.Direction {
	if strings.HasSuffix(unit, "-sec") || unit == benchfile.Failures {
		return benchfile.Lower
	}
	return benchfile.Higher
}

func (t Trial) units() []string { return slices.Sorted(maps.Keys(t)) }

// decimal spells a number alike whether the file had 4, 4.0 or "4". An absent one is "".
func decimal(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// about returns a mean length to two digits, so that runs of one workload agree on it, or "" if it is unknown.
func about(mean float64) string {
	if !(mean > 0) || math.IsInf(mean, 0) {
		return ""
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(mean, 'e', 1, 64), 64) // it was just formatted
	return decimal(rounded)
}
