package gate

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

// around returns n values spread evenly over center ± spread (a fraction).
func around(center, spread float64, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = center * (1 + spread*(float64(2*i+1)/float64(n)-1))
	}
	return values
}

func steady(center float64) []float64 { return around(center, 0.005, 10) }

func repeat(value float64, n int) []float64 { return slices.Repeat([]float64{value}, n) }

// file returns a trial of the benchmark S for each value.
func file(unit string, values []float64) bf.File {
	var f bf.File
	for _, v := range values {
		f.Results = append(f.Results, bf.Result{Name: "S", Values: []bf.Value{{Value: v, Unit: unit}}})
	}
	return f
}

// with adds a metric to the first trials of f.
func with(f bf.File, unit string, values ...float64) bf.File {
	f.Results = slices.Clone(f.Results)
	for i, v := range values {
		f.Results[i].Values = append(slices.Clip(f.Results[i].Values), bf.Value{Value: v, Unit: unit})
	}
	return f
}

// named repeats the trials of f under each name.
func named(f bf.File, names ...string) bf.File {
	results := f.Results
	f.Results = nil
	for _, name := range names {
		for _, r := range results {
			r.Name = name
			f.Results = append(f.Results, r)
		}
	}
	return f
}

func configured(f bf.File, key, value string) bf.File {
	f.Config = append(slices.Clip(f.Config), bf.Pair{Key: key, Value: value})
	return f
}

func declared(f bf.File, unit bf.Unit) bf.File {
	f.Units = []bf.Unit{unit}
	return f
}

func joined(files ...bf.File) (all bf.File) {
	for _, f := range files {
		all.Append(f)
	}
	return all
}

func compare(t *testing.T, base, next bf.File, thresholds string) (result.Gate, error) {
	var opts Options
	require.NoError(t, opts.Thresholds.UnmarshalText([]byte(thresholds)))
	return Compare([]bf.File{base}, next, opts)
}

func TestOneMetric(t *testing.T) {
	t.Parallel()
	ones := repeat(1, 10)
	for _, tc := range []struct {
		name, unit string
		base, next []float64
		thresholds string
		want       result.Outcome
		reason     string
	}{
		{"unchanged", bf.TPOTP50, steady(.02), steady(.02), "", result.Passed, "is unchanged"},
		{"over", bf.TPOTP50, steady(.02), steady(.022), "", result.Failed, "tpot-p50 of S is 10.0% worse (20 ms to 22 ms, threshold 5%)"},
		{"significant but small", bf.TPOTP50, steady(.02), steady(.0208), "", result.Passed, "4.0% worse"},
		{"improved", bf.TPOTP50, steady(.02), steady(.01), "", result.Passed, "50.0% better"},
		{"a tail has more room", bf.TPOTP95, steady(.02), steady(.0216), "", result.Passed, "threshold 10%"},
		{"a tail over", bf.TPOTP95, steady(.02), steady(.0224), "", result.Failed, "12.0% worse"},
		{"under the TTFT floor", bf.TTFTP50, steady(.004), steady(.0048), "ttft-p50=1%", result.Passed, "threshold 25%"},
		{"over the TTFT floor", bf.TTFTP50, steady(.004), steady(.0052), "", result.Failed, "30.0% worse"},
		{"TPOT has no floor", bf.TPOTP50, steady(.004), steady(.0048), "", result.Failed, "20.0% worse"},
		{"throughput down", bf.OutputRate, steady(1000), steady(900), "", result.Failed, "throughput of S is 10.0% worse"},
		{"throughput up", bf.OutputRate, steady(1000), steady(2000), "", result.Passed, "better"},
		{"own threshold", bf.TPOTP50, steady(.02), steady(.0208), "tpot-p50=3%,default=50%", result.Failed, "threshold 3%"},
		{"default covers tails", bf.TPOTP95, steady(.02), steady(.023), "default=20%", result.Passed, "threshold 20%"},
		{"too few", bf.TPOTP50, around(1, .01, 3), around(2, .01, 3), "", result.Undecided, "has 3 and 3, needs 4 a side"},
		{"just enough", bf.TPOTP50, around(1, .01, 4), around(2, .01, 4), "", result.Failed, "100.0% worse"},
		{"ten against one", bf.TPOTP50, steady(1), []float64{1}, "", result.Undecided, "too few trials"},
		{"noisy", bf.TPOTP50, around(1, .3, 10), around(1, .3, 10), "", result.Undecided, "too noisy to rule out +10.0%: needs about"},
		{"noisy but much better", bf.TPOTP50, around(1, .3, 10), around(.5, .3, 10), "", result.Passed, "better"},
		{"over but not significant", bf.TPOTP50, around(1, .3, 10), around(1.07, .3, 10), "", result.Undecided, "not significant"},
		{"all pass", bf.PassRatio, ones, ones, "", result.Passed, "unchanged"},
		{"all pass in too few", bf.PassRatio, ones[:2], ones[:2], "", result.Undecided, "too few"},
		{"exactly two points", bf.PassRatio, ones, repeat(.98, 10), "", result.Passed, "2.0 points worse"},
		{"three points", bf.PassRatio, ones, repeat(.97, 10), "default=50%", result.Failed, "3.0 points worse (100% to 97%, threshold 2 points)"},
		{"points are not relative", bf.PassRatio, repeat(.1, 10), repeat(.09, 10), "", result.Passed, "1.0 points worse"},
		{"one trial in five collapses", bf.PassRatio, ones, append(repeat(1, 8), .5, .5), "", result.Undecided, "10.0 points worse"},
		{"one dip after a long clean history", bf.PassRatio, repeat(1, 50), []float64{1, 1, 1, .8}, "", result.Undecided, "not significant"},
		{"a drop after a long clean history", bf.PassRatio, repeat(1, 50), repeat(.9, 4), "", result.Failed, "10.0 points worse"},
		{"zero stays zero", "allocs/op", repeat(0, 10), repeat(0, 10), "", result.Passed, "unchanged"},
		{"zero grows", "allocs/op", repeat(0, 10), ones, "", result.Failed, "is 1 worse (0 to 1"},
		{"Go's unit by its usual name", "sec/op", steady(2e-7), steady(3e-7), "ns/op=10%", result.Failed, "(200 ns to 300 ns, threshold 10%)"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, err := compare(t, file(tc.unit, tc.base), file(tc.unit, tc.next), tc.thresholds)
			require.NoError(t, err)
			assert.Equal(t, tc.want, v.Outcome)
			assert.Contains(t, v.Reason, tc.reason)
			assert.Equal(t, tc.want == result.Undecided, v.TrialsNeeded > 0)
		})
	}
}

func TestWholeFiles(t *testing.T) {
	t.Parallel()
	tpot, slower := file(bf.TPOTP50, steady(.02)), file(bf.TPOTP50, steady(.03))
	mean, worseMean := with(tpot, bf.E2EMean, steady(1)...), with(tpot, bf.E2EMean, steady(2)...)
	size := func(values ...float64) bf.File {
		return declared(file("B", values), bf.Unit{Name: "B", Better: bf.Lower, Exact: true})
	}
	four, fourSlower := file(bf.TPOTP50, around(1, .01, 4)), file(bf.TPOTP50, around(2, .01, 4))
	for _, tc := range []struct {
		name       string
		base, next bf.File
		thresholds string
		want       result.Outcome
		reason     string
	}{
		{"a secondary metric is not gated", mean, worseMean, "", result.Passed, "in 1 comparison;"},
		{"until it is named", mean, worseMean, "e2e-mean=5%", result.Failed, "e2e-mean"},
		{"or stands alone", file(bf.E2EMean, steady(1)), file(bf.E2EMean, steady(2)), "", result.Failed, "e2e-mean"},
		{"server timings are gated beside the client's", with(tpot, bf.DecodeRate, steady(50)...), with(tpot, bf.DecodeRate, steady(40)...), "", result.Failed, "server-decode"},
		{"off", with(tpot, bf.TTFTP50, steady(1)...), with(slower, bf.TTFTP50, steady(1)...), "tpot-p50=off,slo-pass=off", result.Passed, "ttft-p50"},
		{"only what is named", mean, with(slower, bf.E2EMean, steady(1)...), "default=off,e2e-mean=5%", result.Passed, "e2e-mean"},
		{"the gravest is named", with(tpot, bf.TTFTP50, steady(1)...), with(slower, bf.TTFTP50, steady(3)...), "", result.Failed, "200.0% worse (1 s to 3 s, threshold 5%); 1 more failed"},
		{"more comparisons need more trials", named(four, "A", "B"), named(fourSlower, "A", "B"), "", result.Undecided, "needs 5 a side"},
		{"exact needs one trial", size(100), size(106), "", result.Failed, "6.0% worse"},
		{"exact within the threshold", size(100), size(104), "", result.Passed, "exact"},
		{"exact that varies", size(100, 90), size(100, 90), "", result.Undecided, "too few"},
		{"a request fails", tpot, with(tpot, bf.Failures, 1), "default=off,tpot-p50=5%", result.Failed, "1 failed in 10 trials"},
		{"every request fails", tpot, file(bf.Failures, repeat(64, 10)), "", result.Failed, "640 failed"},
		{"requests fail in a new benchmark", tpot, joined(tpot, named(file(bf.Failures, []float64{3}), "T")), "", result.Failed, "failed-reqs of T"},
		{"requests fail on both sides", with(tpot, bf.Failures, 5), with(tpot, bf.Failures, 2), "", result.Undecided, "both sides"},
		{"requests no longer fail", with(tpot, bf.Failures, 5), tpot, "", result.Passed, "no regression"},
		{"failures within an allowance", tpot, with(tpot, bf.Failures, 5), "failed-reqs=0.5", result.Passed, "no regression"},
		{"other core counts", named(tpot, "A-8", "B/n-10-8"), named(slower, "A-2", "B/n-10-2"), "", result.Failed, "1 more failed"},
		{"cores against none", named(tpot, "A-8", "B/n-10-8"), named(slower, "A", "B/n-10"), "", result.Failed, "1 more failed"},
		{"none against cores", named(tpot, "B/n-10"), named(slower, "B/n-10-2"), "", result.Failed, "50.0% worse"},
		{"-cpu lists stay apart", joined(named(tpot, "A-2"), named(slower, "A-4")), joined(named(slower, "A-2"), named(tpot, "A-4")), "", result.Failed, "A-2"},
		{"packages stay apart", joined(configured(tpot, "pkg", "a"), configured(slower, "pkg", "b")),
			joined(configured(slower, "pkg", "a"), configured(tpot, "pkg", "b")), "", result.Failed, "a.S"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, err := compare(t, tc.base, tc.next, tc.thresholds)
			require.NoError(t, err)
			assert.Equal(t, tc.want, v.Outcome)
			assert.Contains(t, v.Reason, tc.reason)
		})
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	f, things := file(bf.TPOTP50, steady(.02)), file("things", steady(1))
	status := func(s string) bf.File {
		return bf.File{Source: "run", Results: f.Results, Comments: []bf.Pair{{Key: bf.KeyStatus, Value: s}, {Key: bf.KeyStatus, Value: "passed"}}}
	}
	ttft := with(f, bf.TTFTP50, steady(1)...)
	for _, tc := range []struct {
		name             string
		base, next       bf.File
		thresholds, want string
	}{
		{"missing benchmark", named(f, "A", "B"), named(f, "A"), "", `benchmark "B" is in the baseline but missing from the new run`},
		{"missing metric", ttft, f, "", `"ttft-p50-sec" of "S" is in the baseline but missing from 10 of 10 trials`},
		{"metric missing from one trial", ttft, with(f, bf.TTFTP50, steady(1)[1:]...), "", "missing from 1 of 10 trials"},
		{"empty NEW", f, bf.File{}, "", "the new run holds no benchmark results"},
		{"empty baseline", bf.File{}, f, "", "the baseline holds no benchmark results"},
		{"NaN", f, with(f, bf.TTFTP50, math.NaN()), "", "is NaN"},
		{"infinity", with(f, bf.TTFTP50, math.Inf(-1)), f, "", "is -Inf"},
		{"a unit twice", f, with(f, bf.TPOTP50, 1), "", "twice"},
		{"model", configured(f, bf.KeyModel, "a"), configured(f, bf.KeyModel, "b"), "", `model: "a" against "b"`},
		{"model unstated", configured(f, bf.KeyModel, "a"), f, "", `model: "a" against ""`},
		{"workload", configured(f, bf.KeyWorkload, "a"), named(configured(f, bf.KeyWorkload, "b"), "T"), "", `workload: "a" against "b", and benchmark "S" is missing`},
		{"simulated", configured(f, bf.KeyEndpoint, "simulated"), configured(f, bf.KeyEndpoint, "live"), "", `"simulated" against "live"`},
		{"two models in NEW", f, joined(f, configured(f, bf.KeyModel, "b")), "", `the trials of "S" in the new run differ in model`},
		{"two models in the baseline", joined(f, configured(f, bf.KeyModel, "b")), f, "", "differ in model"},
		{"invalid", f, status("invalid"), "", `run has the status "invalid"`},
		{"interrupted", status("interrupted"), f, "", `"interrupted"`},
		{"running", f, status("running"), "", `"running"`},
		{"no direction", things, things, "", "nothing to gate"},
		{"all off", f, f, "default=off", "nothing to gate"},
		{"named without a direction", things, things, "things=5%", "which way is better"},
		{"opposite directions", f, declared(f, bf.Unit{Name: bf.TPOTP50, Better: bf.Higher}), "", "disagree"},
		{"misspelled metric", f, f, "tpot-p5=5%", `names "tpot-p5", which the baseline does not report; it has ["tpot-p50"]`},
		{"misspelled metric off", f, f, "tpot=off", `names "tpot"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, err := compare(t, tc.base, tc.next, tc.thresholds)
			assert.ErrorContains(t, err, tc.want)
			assert.Zero(t, v)
		})
	}
}

func TestPooling(t *testing.T) {
	t.Parallel()
	night := func(center float64) bf.File { return file(bf.TPOTP50, around(center, .01, 2)) }
	next := file(bf.TPOTP50, around(2, .01, 4))
	v, err := Compare([]bf.File{night(1), named(night(1.01), "S-8"), night(.99)}, next, Options{})
	require.NoError(t, err)
	assert.Equal(t, result.Failed, v.Outcome)
	assert.Equal(t, result.StoredRuns, v.Design)
	c := v.Comparisons[0]
	assert.Equal(t, []int{6, 4, 3, 1}, []int{c.BaseTrials, c.NewTrials, c.BaseStarts, c.NewStarts})

	_, err = Compare([]bf.File{night(1), night(1)}, next, Options{})
	assert.ErrorContains(t, err, "the same trials")
	_, err = Compare([]bf.File{night(1), next}, next, Options{})
	assert.ErrorContains(t, err, "the same trials")
	_, err = Compare([]bf.File{night(1), configured(night(1.01), bf.KeyModel, "b")}, next, Options{})
	assert.ErrorContains(t, err, "model")
	_, err = Compare(nil, next, Options{})
	assert.ErrorContains(t, err, "no baseline")
}

func TestVerdictText(t *testing.T) {
	t.Parallel()
	base := named(with(file(bf.TPOTP50, steady(.02)), bf.PassRatio, repeat(1, 10)...), "S|*")
	next := named(with(file(bf.TPOTP50, steady(.022)), bf.PassRatio, repeat(1, 10)...), "S|*", "T\x1b")
	v, err := compare(t, base, next, "")
	require.NoError(t, err)
	assert.Equal(t, `FAILED: the candidate did worse than the baseline: tpot-p50 of S|* is 10.0% worse (20 ms to 22 ms, threshold 5%).

benchmark  metric     base    new       change                95% interval  threshold  corrected p  trials  outcome
S|*        tpot-p50  20 ms  22 ms       +10.0%             +9.7% to +10.3%         5%      2.2e-05   10+10  FAILED
S|*        slo-pass   100%   100%  +0.0 points  +0.0 points to +0.0 points   2 points            1   10+10  passed

Not in the baseline, so not compared: T\u001b

ttft is the time to the first token, tpot the time per token after it, and slo-pass the share that met the SLO.
The interval holds the plausible sizes of the change, and the threshold is how much worse a metric may get.
The lower the corrected p, the less easily noise alone explains the change.

FAILED: tpot-p50 of S|* is 10.0% worse (20 ms to 22 ms, threshold 5%); the baseline has fewer than three runs, so the gate cannot tell a real change from the variation between restarts
`, report.GateText(&v))
	assert.Contains(t, report.GateMarkdown(&v), `**Regression gate failed:** tpot-p50 of S\|\* is`)
}

func TestAnyValues(t *testing.T) {
	t.Parallel()
	values := rapid.SliceOfN(rapid.OneOf(rapid.Float64Range(-1e100, 1e100), rapid.SampledFrom([]float64{0, 1, 5e-324})), 1, 9)
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]string{bf.TTFTP95, bf.TPOTP50, bf.OutputRate, bf.PassRatio}).Draw(t, "unit")
		base := values.Draw(t, "base")
		asRuns := rapid.Bool().Draw(t, "each trial is a run")
		file := func(unit string, values []float64) bf.File {
			if asRuns {
				return restarted(file(unit, values))
			}
			return file(unit, values)
		}
		// compare requires a verdict, unless a zero would read as an improvement.
		compare := func(next []float64) result.Gate {
			v, err := Compare([]bf.File{file(unit, base)}, file(unit, next), Options{})
			zeroTime := slices.Min(next) <= 0 && slices.Min(base) > 0 || slices.Max(next) <= 0 && slices.Max(base) > 0
			zeroSpeed := slices.Max(base) <= 0 && slices.Max(next) > 0
			if (unit == bf.TTFTP95 || unit == bf.TPOTP50) && zeroTime || unit == bf.OutputRate && zeroSpeed {
				require.ErrorContains(t, err, "it was not measured")
			} else {
				require.NoError(t, err)
			}
			return v
		}
		v := compare(values.Draw(t, "next"))
		for _, c := range v.Comparisons {
			assert.GreaterOrEqual(t, cmp.Compare(c.ShownNew(), c.Base)*cmp.Compare(c.Change, 0), 0, "the figures that are shown agree in sign")
		}
		data, err := json.Marshal(v)
		require.NoError(t, err, "every figure is finite")
		var back result.Gate
		require.NoError(t, json.Unmarshal(data, &back))
		assert.Equal(t, report.GateText(&v), report.GateText(&back))

		better := slices.Clone(base)
		for i := range better {
			better[i] += float64(bf.File{}.Unit(unit, figure.Units...).Better) * rapid.Float64Range(0, 10).Draw(t, "gain")
		}
		assert.NotEqual(t, result.Failed, compare(better).Outcome, "an improvement never fails")
	})
}

func TestThresholdsText(t *testing.T) {
	t.Parallel()
	var thresholds bf.Thresholds
	require.NoError(t, thresholds.UnmarshalText([]byte("ttft-p95-sec=15%, slo-pass=1% output-tok/s=off,failed-reqs=0.5,2.5%")))
	text, err := thresholds.MarshalText()
	require.NoError(t, err)
	assert.Equal(t, "ttft-p95=15%,slo-pass=1,throughput=off,failed-reqs=0.5,default=2.5%", string(text))
	for _, bad := range []string{"ttft-p95", "ttft-p95=", "=5%", "ttft-p95=0.15", "a=-1%", "a=NaN%", "a=Inf%", "a=20ms", "failed-reqs=1%", "tpot-p50=1%,tpot-p50-sec=2%"} {
		assert.ErrorContains(t, thresholds.UnmarshalText([]byte(bad)), "threshold", bad)
	}
	assert.Equal(t, string(text), thresholds.String(), "bad text changes nothing")
}

func TestStallsAreGatedAgainstBaselinesThatHaveThem(t *testing.T) {
	stalling := func(seconds float64) bf.File {
		return with(file(bf.TPOTP50, steady(0.02)), bf.StallP95, steady(seconds)...)
	}
	for _, row := range []struct {
		name       string
		base, next bf.File
		want       result.Outcome
	}{
		{"a freeze", stalling(0.03), stalling(4), result.Failed},
		{"a hiccup", stalling(0.03), stalling(0.09), result.Passed},
		{"an older baseline", file(bf.TPOTP50, steady(0.02)), stalling(4), result.Passed},
	} {
		v, err := Compare([]bf.File{row.base}, row.next, Options{})
		require.NoError(t, err)
		assert.Equal(t, row.want, v.Outcome, row.name)
	}
}
