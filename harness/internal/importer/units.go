package importer

import (
	"math"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// The units of figures that slobench does not measure itself. Stored baselines hold them, so they never change.
const (
	batchTime   = "batch-sec"   // one offline batch, from submission to its last token
	elapsedTime = "elapsed-sec" // a whole offline run
	totalRate   = benchfile.TotalRate
	inputRate   = benchfile.InputRate
	prefillTime = "server-prefill-sec"
	completed   = "completed-reqs" // where a file does not say how many failed
)

// decimal spells a number alike whether the file had 4, 4.0 or "4". An absent one is "".
func decimal(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return plain.Number(value)
}

// about returns a mean length to two digits, so that runs of one workload mostly agree on it, or "" if it is unknown.
func about(mean float64) string {
	if !(mean > 0) || math.IsInf(mean, 0) {
		return ""
	}
	return decimal(plain.Round(mean, 2))
}
