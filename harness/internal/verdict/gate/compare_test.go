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
	"github.com/slobench/slobench/harness/internal/report/markdown"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict"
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
		name, unit        string
		base, next        []float64
		thresholds        string
		want              result.Kind
		change, threshold float64
	}{
		{"unchanged", bf.TPOTP50, steady(.02), steady(.02), "", result.WithinThreshold, 0, .05},
		{"over", bf.TPOTP50, steady(.02), steady(.022), "", result.Regressed, .1, .05},
		{"significant but small", bf.TPOTP50, steady(.02), steady(.0208), "", result.WithinThreshold, .04, .05},
		{"improved", bf.TPOTP50, steady(.02), steady(.01), "", result.Improved, -.5, .05},
		{"a tail has more room", bf.TPOTP95, steady(.02), steady(.0216), "", result.WithinThreshold, .08, .1},
		{"a tail over", bf.TPOTP95, steady(.02), steady(.0224), "", result.Regressed, .12, .1},
		{"under the TTFT floor", bf.TTFTP50, steady(.004), steady(.0048), "ttft-p50=1%", result.WithinThreshold, .2, .25},
		{"over the TTFT floor", bf.TTFTP50, steady(.004), steady(.0052), "", result.Regressed, .3, .25},
		{"TPOT has no floor", bf.TPOTP50, steady(.004), steady(.0048), "", result.Regressed, .2, .05},
		{"throughput down", bf.OutputRate, steady(1000), steady(900), "", result.Regressed, -.1, .05},
		{"throughput up", bf.OutputRate, steady(1000), steady(2000), "", result.Improved, 1, .05},
		{"own threshold", bf.TPOTP50, steady(.02), steady(.0208), "tpot-p50=3%,default=50%", result.Regressed, .04, .03},
		{"default covers tails", bf.TPOTP95, steady(.02), steady(.023), "default=20%", result.WithinThreshold, .15, .2},
		{"too few", bf.TPOTP50, around(1, .01, 3), around(2, .01, 3), "", result.TooFewSamples, 1, .05},
		{"just enough", bf.TPOTP50, around(1, .01, 4), around(2, .01, 4), "", result.Regressed, 1, .05},
		{"ten against one", bf.TPOTP50, steady(1), []float64{1}, "", result.TooFewSamples, 0, .05},
		{"noisy", bf.TPOTP50, around(1, .3, 10), around(1, .3, 10), "", result.TooNoisy, 0, .05},
		{"noisy but much better", bf.TPOTP50, around(1, .3, 10), around(.5, .3, 10), "", result.Improved, -.5, .05},
		{"over but not significant", bf.TPOTP50, around(1, .3, 10), around(1.07, .3, 10), "", result.NotSignificant, .07, .05},
		{"all pass", bf.PassRatio, ones, ones, "", result.WithinThreshold, 0, .02},
		{"all pass in too few", bf.PassRatio, ones[:2], ones[:2], "", result.TooFewSamples, 0, .02},
		{"exactly two points", bf.PassRatio, ones, repeat(.98, 10), "", result.WithinThreshold, -.02, .02},
		{"three points", bf.PassRatio, ones, repeat(.97, 10), "default=50%", result.Regressed, -.03, .02},
		{"points are not relative", bf.PassRatio, repeat(.1, 10), repeat(.09, 10), "", result.WithinThreshold, -.01, .02},
		{"one trial in five collapses", bf.PassRatio, ones, append(repeat(1, 8), .5, .5), "", result.NotSignificant, -.1, .02},
		{"one dip after a long clean history", bf.PassRatio, repeat(1, 50), []float64{1, 1, 1, .8}, "", result.NotSignificant, -.05, .02},
		{"a drop after a long clean history", bf.PassRatio, repeat(1, 50), repeat(.9, 4), "", result.Regressed, -.1, .02},
		{"zero stays zero", "allocs/op", repeat(0, 10), repeat(0, 10), "", result.WithinThreshold, 0, 0},
		{"zero grows", "allocs/op", repeat(0, 10), ones, "", result.Regressed, 1, 0},
		{"Go's unit by its usual name", "sec/op", steady(2e-7), steady(3e-7), "ns/op=10%", result.Regressed, .5, .1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, err := compare(t, file(tc.unit, tc.base), file(tc.unit, tc.next), tc.thresholds)
			require.NoError(t, err)
			assert.Equal(t, tc.want, v.Why.Kind)
			assert.Equal(t, v.Why.Effect(), v.Outcome)
			assert.InDelta(t, tc.change, v.Comparisons[0].Change, 0.005)
			assert.InDelta(t, tc.threshold, v.Comparisons[0].Threshold, 1e-9)
			assert.Equal(t, v.Outcome == result.Undecided, v.TrialsNeeded > 0)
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
		why        result.Kind
		decider    string // its metric and benchmark
		alike      int    // comparisons with that outcome
	}{
		{"a secondary metric is not gated", mean, worseMean, "", result.Passed, result.WithinThreshold, "tpot-p50 S", 1},
		{"until it is named", mean, worseMean, "e2e-mean=5%", result.Failed, result.Regressed, "e2e-mean S", 1},
		{"or stands alone", file(bf.E2EMean, steady(1)), file(bf.E2EMean, steady(2)), "", result.Failed, result.Regressed, "e2e-mean S", 1},
		{"server timings are gated beside the client's", with(tpot, bf.DecodeRate, steady(50)...), with(tpot, bf.DecodeRate, steady(40)...), "",
			result.Failed, result.Regressed, "server-decode-tok/s S", 1},
		{"off", with(tpot, bf.TTFTP50, steady(1)...), with(slower, bf.TTFTP50, steady(1)...), "tpot-p50=off,slo-pass=off", result.Passed,
			result.WithinThreshold, "ttft-p50 S", 1},
		{"only what is named", mean, with(slower, bf.E2EMean, steady(1)...), "default=off,e2e-mean=5%", result.Passed, result.WithinThreshold,
			"e2e-mean S", 1},
		{"the gravest is named", with(tpot, bf.TTFTP50, steady(1)...), with(slower, bf.TTFTP50, steady(3)...), "", result.Failed,
			result.Regressed, "ttft-p50 S", 2},
		{"more comparisons need more trials", named(four, "A", "B"), named(fourSlower, "A", "B"), "", result.Undecided, result.TooFewSamples,
			"tpot-p50 A", 2},
		{"exact needs one trial", size(100), size(106), "", result.Failed, result.ExactWorse, "B S", 1},
		{"exact within the threshold", size(100), size(104), "", result.Passed, result.ExactWithin, "B S", 1},
		{"exact that varies", size(100, 90), size(100, 90), "", result.Undecided, result.TooFewSamples, "B S", 1},
		{"a request fails", tpot, with(tpot, bf.Failures, 1), "default=off,tpot-p50=5%", result.Failed, result.NewFailures, "failed-reqs S", 1},
		{"every request fails", tpot, file(bf.Failures, repeat(64, 10)), "", result.Failed, result.NewFailures, "failed-reqs S", 1},
		{"requests fail in a new benchmark", tpot, joined(tpot, named(file(bf.Failures, []float64{3}), "T")), "", result.Failed,
			result.NewFailures, "failed-reqs T", 1},
		{"requests fail on both sides", with(tpot, bf.Failures, 5), with(tpot, bf.Failures, 2), "", result.Undecided, result.BothSidesFail,
			"failed-reqs S", 1},
		{"requests no longer fail", with(tpot, bf.Failures, 5), tpot, "", result.Passed, result.WithinThreshold, "tpot-p50 S", 2},
		{"failures within an allowance", tpot, with(tpot, bf.Failures, 5), "failed-reqs=0.5", result.Passed, result.WithinThreshold,
			"failed-reqs S", 2},
		{"other core counts", named(tpot, "A-8", "B/n-10-8"), named(slower, "A-2", "B/n-10-2"), "", result.Failed, result.Regressed,
			"tpot-p50 A-2", 2},
		{"cores against none", named(tpot, "A-8", "B/n-10-8"), named(slower, "A", "B/n-10"), "", result.Failed, result.Regressed, "tpot-p50 A",
			2},
		{"none against cores", named(tpot, "B/n-10"), named(slower, "B/n-10-2"), "", result.Failed, result.Regressed, "tpot-p50 B/n-10-2", 1},
		{"-cpu lists stay apart", joined(named(tpot, "A-2"), named(slower, "A-4")), joined(named(slower, "A-2"), named(tpot, "A-4")), "",
			result.Failed, result.Regressed, "tpot-p50 A-2", 1},
		{"packages stay apart", joined(configured(tpot, "pkg", "a"), configured(slower, "pkg", "b")),
			joined(configured(slower, "pkg", "a"), configured(tpot, "pkg", "b")), "", result.Failed, result.Regressed, "tpot-p50 a.S", 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, err := compare(t, tc.base, tc.next, tc.thresholds)
			require.NoError(t, err)
			assert.Equal(t, tc.want, v.Outcome)
			assert.Equal(t, tc.why, v.Why.Kind)
			assert.Equal(t, tc.decider, v.Decider().Metric+" "+v.Decider().Benchmark)
			assert.Len(t, slices.DeleteFunc(v.Comparisons, func(c result.Comparison) bool { return c.Outcome != tc.want }), tc.alike)
		})
	}
}

func TestTheFiguresOfAReason(t *testing.T) {
	t.Parallel()
	why := func(base, next bf.File) result.Finding {
		v, err := compare(t, base, next, "")
		require.NoError(t, err)
		return v.Why
	}
	few, tpot := file(bf.TPOTP50, around(1, .01, 4)), file(bf.TPOTP50, steady(.02))
	assert.Equal(t, result.Finding{Kind: result.TooFewSamples, Name: "trial", Count: 3, Of: 4, Needed: 4},
		why(few, file(bf.TPOTP50, around(2, .01, 3))))
	assert.Equal(t, 5, why(named(few, "A", "B"), named(few, "A", "B")).Needed, "more comparisons need more trials")
	assert.Equal(t, result.Finding{Kind: result.NewFailures, Count: 640, Of: 10}, why(tpot, file(bf.Failures, repeat(64, 10))))
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	f, things := file(bf.TPOTP50, steady(.02)), file("things", steady(1))
	status := func(s string) bf.File {
		return bf.File{Source: "run", Results: f.Results,
			Comments: []bf.Pair{{Key: bf.KeyStatus, Value: s}, {Key: bf.KeyStatus, Value: "passed"}}}
	}
	ttft := with(f, bf.TTFTP50, steady(1)...)
	for _, tc := range []struct {
		name       string
		base, next bf.File
		thresholds string
		want       error
		names      string // something that the message must name
	}{
		{"missing benchmark", named(f, "A", "B"), named(f, "A"), "", ErrMissing, `"B"`},
		{"missing metric", ttft, f, "", ErrMissing, `ttft-p50-sec`},
		{"metric missing from one trial", ttft, with(f, bf.TTFTP50, steady(1)[1:]...), "", ErrMissing, `ttft-p50-sec`},
		{"empty NEW", f, bf.File{Source: "new"}, "", ErrUnusable, `new`},
		{"empty baseline", bf.File{Source: "baseline"}, f, "", ErrUnusable, `baseline`},
		{"NaN", f, with(f, bf.TTFTP50, math.NaN()), "", ErrUnusable, `NaN`},
		{"infinity", with(f, bf.TTFTP50, math.Inf(-1)), f, "", ErrUnusable, `-Inf`},
		{"a unit twice", f, with(f, bf.TPOTP50, 1), "", ErrUnusable, `tpot-p50-sec`},
		{"model", configured(f, bf.KeyModel, "a"), configured(f, bf.KeyModel, "b"), "", ErrUnlike, `"b"`},
		{"model unstated", configured(f, bf.KeyModel, "a"), f, "", ErrUnlike, `model`},
		{"workload", configured(f, bf.KeyWorkload, "a"), named(configured(f, bf.KeyWorkload, "b"), "T"), "", ErrUnlike, `workload`},
		{"simulated", configured(f, bf.KeyEndpoint, "simulated"), configured(f, bf.KeyEndpoint, "live"), "", ErrUnlike, `simulated`},
		{"two models in NEW", f, joined(f, configured(f, bf.KeyModel, "b")), "", ErrUnlike, `model`},
		{"two models in the baseline", joined(f, configured(f, bf.KeyModel, "b")), f, "", ErrUnlike, `model`},
		{"invalid", f, status("invalid"), "", ErrUnusable, `invalid`},
		{"a status that is not known", f, status("aborted"), "", ErrUnusable, `aborted`},
		{"interrupted", status("interrupted"), f, "", ErrUnusable, `interrupted`},
		{"running", f, status("running"), "", ErrUnusable, `running`},
		{"no direction", things, things, "", ErrThresholds, `better=higher`},
		{"all off", f, f, "default=off", ErrThresholds, ``},
		{"named without a direction", things, things, "things=5%", ErrThresholds, `things`},
		{"opposite directions", f, declared(f, bf.Unit{Name: bf.TPOTP50, Better: bf.Higher}), "", ErrUnlike, `tpot-p50-sec`},
		{"misspelled metric", f, f, "tpot-p5=5%", ErrThresholds, `["tpot-p50"]`},
		{"misspelled metric off", f, f, "tpot=off", ErrThresholds, `"tpot"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, err := compare(t, tc.base, tc.next, tc.thresholds)
			assert.ErrorIs(t, err, tc.want)
			assert.ErrorContains(t, err, tc.names)
			assert.Zero(t, v)
		})
	}
}

// ended gives f the comments of a run that did not pass.
func ended(f bf.File, status string, own result.Kind) bf.File {
	f.Comments = append(slices.Clip(f.Comments), bf.Pair{Key: bf.KeyStatus, Value: status}, bf.Pair{Key: bf.KeyOwnProblem, Value: string(own)})
	return f
}

func TestAGateIsNoBetterThanTheCandidatesOwnRun(t *testing.T) {
	t.Parallel()
	f, slower, few := file(bf.TPOTP50, steady(.02)), file(bf.TPOTP50, steady(.03)), file(bf.TPOTP50, []float64{.02})
	missed := func(f bf.File) bf.File { return ended(f, "failed", result.MissedSLO) }
	unjudged := func(f bf.File) bf.File { return ended(f, "failed", result.ClientDelay) }
	died := ended(f, "interrupted", result.ServerFailed)
	for _, tc := range []struct {
		name       string
		base, next bf.File
		want       result.Outcome
		why, own   result.Kind
	}{
		{"it missed an SLO", f, missed(f), result.Failed, result.WithinThreshold, result.MissedSLO},
		{"and is slower", f, missed(slower), result.Failed, result.Regressed, result.MissedSLO},
		{"in too few trials", f, missed(few), result.Failed, result.TooFewSamples, result.MissedSLO},
		{"and left a load out", named(f, "A", "B"), missed(named(f, "A")), result.Failed, result.ComparisonCut, result.MissedSLO},
		{"in one of its suites", f, joined(missed(f), unjudged(f)), result.Failed, result.WithinThreshold, result.MissedSLO},
		{"its server died", f, died, result.Failed, result.ComparisonCut, result.ServerFailed},
		{"it lost only another comparison", f, ended(f, "failed", bf.None), result.Passed, result.WithinThreshold, ""},
		{"its required rate has no verdict", f, unjudged(f), result.Undecided, result.WithinThreshold, result.ClientDelay},
		{"no kind of problem earns a pass", f, ended(few, "failed", result.Remark), result.Undecided, result.TooFewSamples, result.Remark},
		{"a doubt excuses no regression", f, unjudged(slower), result.Failed, result.Regressed, result.ClientDelay},
		{"the baseline missed an SLO", missed(f), f, result.Passed, result.WithinThreshold, ""},
	} {
		v, err := compare(t, tc.base, tc.next, "")
		require.NoError(t, err, tc.name)
		assert.Equal(t, tc.want, v.Outcome, tc.name)
		assert.Equal(t, []result.Kind{tc.why, tc.own}, []result.Kind{v.Why.Kind, v.OwnProblem.Kind}, tc.name)
		assert.Zero(t, v.TrialsNeeded, tc.name)
	}

	_, err := compare(t, died, f, "")
	assert.ErrorIs(t, err, ErrUnusable)
	_, err = compare(t, f, ended(f, "interrupted", result.BaselineFailed), "")
	assert.ErrorIs(t, err, ErrUnusable)
	_, err = compare(t, f, missed(f), "tpot-p5=5%")
	assert.ErrorIs(t, err, ErrThresholds)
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
	assert.ErrorIs(t, err, ErrCopy)
	_, err = Compare([]bf.File{night(1), next}, next, Options{})
	assert.ErrorIs(t, err, ErrCopy)
	_, err = Compare([]bf.File{night(1), configured(night(1.01), bf.KeyModel, "b")}, next, Options{})
	assert.ErrorIs(t, err, ErrUnlike)
	_, err = Compare(nil, next, Options{})
	assert.ErrorIs(t, err, ErrUnusable)
}

func TestNamesStayTextInAVerdict(t *testing.T) {
	t.Parallel()
	base := named(with(file(bf.TPOTP50, steady(.02)), bf.PassRatio, repeat(1, 10)...), "S|*")
	next := named(with(file(bf.TPOTP50, steady(.022)), bf.PassRatio, repeat(1, 10)...), "S|*", "T\x1b")
	v, err := compare(t, base, next, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"T\x1b"}, v.Uncompared)
	wording.StoreGate(&v)
	d := report.Compose(verdict.Judge(&result.Run{Gate: &v}), report.Screen)
	assert.Contains(t, text.Document(d), `T\u001b`)
	assert.Contains(t, markdown.Document(d), `S\|\*`)
	assert.NotContains(t, markdown.Document(d), `S|*`)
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
				require.ErrorIs(t, err, ErrUnmeasured)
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
		assert.Equal(t, v, back)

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
	for _, bad := range []string{"ttft-p95", "ttft-p95=", "=5%", "ttft-p95=0.15", "a=-1%", "a=NaN%", "a=Inf%", "a=20ms", "failed-reqs=1%",
		"tpot-p50=1%,tpot-p50-sec=2%"} {
		assert.Error(t, thresholds.UnmarshalText([]byte(bad)), bad)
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
