package surface

import (
	"fmt"
	"math"
	"slices"
	"unique"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// LatencyError compares the requests that succeeded on both sides, one by one. With none, its figures are nil.
type LatencyError struct {
	Requests int      `json:"requests"`
	MeanAbs  *float64 `json:"mean_absolute_ms"`
	Relative *float64 `json:"relative"` // MeanAbs over the mean measured latency
	Bias     *float64 `json:"bias_ms"`  // the mean of predicted minus measured; below 0 is optimistic
}

// String states e in a phrase.
func (e LatencyError) String() string {
	if e.Requests == 0 {
		return "undefined: no request has it on both sides"
	}
	text := fmt.Sprintf("%s a request (%s) over %s",
		record.Millis(*e.MeanAbs), defined("%.1f%%", 100, e.Relative), plain.Count(e.Requests, "request"))
	bias := record.Millis(*e.Bias)
	switch {
	case bias < 0:
		text += "; the prediction is " + (-bias).String() + " too fast on average"
	case bias > 0:
		text += "; the prediction is " + bias.String() + " too slow on average"
	}
	return text
}

// loadPair is one load with a verdict on both sides.
type loadPair struct {
	predicted, measured *load
	ttft, tpot          errorSums
}

// pairLoads holds each measured request, of whichever trial, against the first prediction with its id and turn.
func pairLoads(predicted, measured *load) loadPair {
	pair := loadPair{predicted: predicted, measured: measured}
	if len(predicted.Requests) == 0 {
		return pair
	}
	first := predicted.Requests[0].kind.Value().trial
	for _, q := range measured.Requests {
		wanted := request{id: q.id, kind: unique.Make(kind{trial: first, turn: q.kind.Value().turn})}
		if i, ok := slices.BinarySearchFunc(predicted.Requests, wanted, inOrder); ok {
			p := predicted.Requests[i]
			pair.ttft = pair.ttft.plus(oneError(p.wait+p.figures[slo.TTFT], q.wait+q.figures[slo.TTFT]))
			pair.tpot = pair.tpot.plus(oneError(p.figures[slo.TPOT], q.figures[slo.TPOT]))
		}
	}
	return pair
}

type errorSums struct{ n, absolute, signed, measured float64 }

func oneError(predicted, measured record.Millis) errorSums {
	diff := predicted - measured
	if !diff.Present() {
		return errorSums{}
	}
	return errorSums{1, math.Abs(float64(diff)), float64(diff), float64(measured)}
}

func (a errorSums) plus(b errorSums) errorSums {
	return errorSums{a.n + b.n, a.absolute + b.absolute, a.signed + b.signed, a.measured + b.measured}
}

func (a errorSums) mean() LatencyError {
	return LatencyError{
		Requests: int(a.n), MeanAbs: ratio(a.absolute, a.n), Relative: ratio(a.absolute, a.measured), Bias: ratio(a.signed, a.n),
	}
}

func ratio(part, whole float64) *float64 {
	if whole == 0 {
		return nil
	}
	return new(part / whole)
}
