package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// gateAnswer words a gate's decision by the comparison or the output check that its reason rests on.
func gateAnswer(v *result.Gate) answer {
	outputs := result.Unchecked
	if v.Outputs != nil {
		outputs = v.Outputs.Outcome
	}
	alike := slices.DeleteFunc(slices.Clone(v.Comparisons), func(c result.Comparison) bool { return c.Outcome != v.Outcome })
	switch {
	case v.Outcome == result.Passed:
		a := answer{claim: "the candidate shows no regression from the baseline in " + plain.Count(len(v.Comparisons), "comparison")}
		if outputs == result.Passed {
			a.claim += ", and its outputs agree"
		} else {
			a.rider = "Its outputs were not compared"
		}
		return a
	case outputs == result.Failed:
		a := answer{claim: "the candidate answers differently from the baseline"}
		if len(alike) > 0 {
			a.claim += ", and is also worse in " + plain.Count(len(alike), "comparison") + " of speed"
		}
		return a
	case outputs == result.Undecided && len(alike) == 0:
		return answer{claim: "the gate cannot tell whether the candidate gives the same answers: " + cause(v.Outputs.Reason)}
	}
	a := answer{claim: "the gate cannot tell whether the candidate is worse: "}
	if v.Outcome == result.Failed {
		a.claim = "the candidate did worse than the baseline: "
	}
	i := slices.IndexFunc(alike, func(c result.Comparison) bool { return strings.Contains(v.Reason, c.Sentence()) })
	if i < 0 {
		a.claim += cause(v.Reason)
		return a
	}
	a.claim += alike[i].Sentence()
	if len(alike) > 1 {
		a.rider = fmt.Sprintf("In all, %d of %d comparisons %s", len(alike), len(v.Comparisons), map[bool]string{true: "failed", false: "are undecided"}[v.Outcome == result.Failed])
	}
	return a
}
