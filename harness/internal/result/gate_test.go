package result

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

func TestBenchmarkNamesOneLoad(t *testing.T) {
	run := &Run{}
	for _, name := range []string{"concurrency=4", "big/concurrency=4", "config=big/concurrency=4", "two words"} {
		run.Loads = append(run.Loads, &Load{Spec: Spec{Name: name}})
	}
	for _, l := range run.Loads {
		if got := run.LoadOf("Serving/" + benchfile.Written(l.Name)); got != l {
			t.Errorf("the benchmark of %q is taken for that of %+v", l.Name, got)
		}
	}
	if got := run.LoadOf("Serving/small/concurrency=4"); got != nil {
		t.Errorf("a benchmark of no load is taken for that of %q", got.Name)
	}
}

func TestDecider(t *testing.T) {
	near := Comparison{Metric: "near", Outcome: Passed, Change: 0.04, Threshold: 0.05}
	better := Comparison{Metric: "better", Outcome: Passed, Change: 0.5, Threshold: 0.05, HigherIsBetter: true}
	open := Comparison{Metric: "open", Outcome: Undecided, Change: 0.9, Threshold: 0.05}
	worse := Comparison{Metric: "worse", Outcome: Failed, Change: 0.3, Threshold: 0.1}
	worst := Comparison{Metric: "worst", Outcome: Failed, Change: -0.2, Threshold: 0.05, HigherIsBetter: true}
	for name, c := range map[string]struct {
		gate Gate
		want string
	}{
		"nearest to its threshold": {Gate{Outcome: Passed, Comparisons: []Comparison{better, near}}, "near"},
		"furthest over it":         {Gate{Outcome: Failed, Comparisons: []Comparison{open, worse, worst}}, "worst"},
		"doubt about the sides":    {Gate{Outcome: Undecided, Comparisons: []Comparison{near}}, ""},
		"outputs failed":           {Gate{Outcome: Failed, Comparisons: []Comparison{worse}, Outputs: &OutputCheck{Outcome: Failed}}, ""},
		"both undecided": {
			Gate{Outcome: Undecided, Comparisons: []Comparison{open}, Outputs: &OutputCheck{Outcome: Undecided}}, "open",
		},
		"cut short": {Gate{Outcome: Undecided}, ""},
	} {
		got := ""
		if decider := c.gate.Decider(); decider != nil {
			got = decider.Metric
		}
		if got != c.want {
			t.Errorf("%s: decided by %q, want %q", name, got, c.want)
		}
	}
}

func TestProvenChangesAreClearOfTheNoiseAndOfAFloor(t *testing.T) {
	change := func(metric string, by, doubt float64) Comparison {
		return Comparison{Metric: metric, Relative: true, Change: by, Interval: &Interval{by - doubt, by + doubt}, Threshold: 0.05}
	}
	stall := change("below its floor", 3, 1)
	stall.Unit, stall.Base, stall.Threshold, stall.Floor = "stall-p95-sec", 0.008, 12.5, true
	large, small := change("large", -0.37, 0.1), change("small", 0.011, 0.002)
	all := []Comparison{small, change("noisy", -0.6, 0.7), stall, large, change("slight", 0.002, 0.001)}
	assert.Equal(t, []Comparison{large, small}, ProvenChanges(all))
	assert.Equal(t, "100 ms", stall.Allowed())
}
