package importer

import (
	"math"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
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

func isTime(unit string) bool { return strings.HasSuffix(unit, "-sec") }

// orZero returns a count, for which absent means none.
func orZero(count float64) float64 {
	if math.IsNaN(count) {
		return 0
	}
	return count
}

// measurement returns a cell as a number from 0 up.
func measurement(table *textfile.Table, column int) float64 {
	value := table.Float(column)
	if value < 0 {
		table.Reject(column, "is negative")
	}
	return value
}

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

// aboutLengths describes a workload by its mean lengths, or returns "" if one is unknown.
func aboutLengths(prompt, reply float64) string {
	if about(prompt) == "" || about(reply) == "" {
		return ""
	}
	return "about " + about(prompt) + " tokens in, " + about(reply) + " out"
}
