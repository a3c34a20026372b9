package outputs_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict/outputs"
)

// A server decodes greedily from scores that depend on its weights and on the tokens so far.
type server struct {
	model   string
	weights uint64
	noise   float64          // the standard deviation of an error in each score, drawn anew for each reply
	corrupt float64          // the share of steps at which a token from nowhere wins
	only    result.Condition // if set, under which it is corrupt and edit applies
	blind   bool             // it gives no log-probabilities
	edit    func(*record.Answer)
}

func (s server) answer(condition result.Condition, prompt uint64, luck *rand.Rand) (a record.Answer) {
	type scored struct {
		id    int
		score float64
	}
	state, affected := prompt, s.only == "" || s.only == condition
	for range 32 {
		draws := rand.New(rand.NewPCG(s.weights, state))
		first, score := draws.IntN(5000), -1.0
		if affected && luck.Float64() < s.corrupt {
			first += 5000
		}
		var ranked []scored
		for i := range 8 {
			ranked = append(ranked, scored{first + i, score + s.noise*luck.NormFloat64()})
			score -= 0.7 * draws.ExpFloat64()
		}
		slices.SortFunc(ranked, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
		t := record.Token{Text: fmt.Sprintf(" %x", ranked[0].id), LogProb: ranked[0].score, Top: map[string]float64{}}
		for _, r := range ranked[:5] {
			t.Top[fmt.Sprintf(" %x", r.id)] = r.score
		}
		a.Text, a.Length, state = a.Text+t.Text, a.Length+1, state*10007+uint64(ranked[0].id)
		if !s.blind {
			a.Tokens = append(a.Tokens, t)
		}
	}
	if affected && s.edit != nil {
		s.edit(&a)
	}
	return a
}

func (s server) sample(seed uint64) []result.Sample {
	sample, luck := result.Sample{Config: "default", Model: cmp.Or(s.model, "m")}, rand.New(rand.NewPCG(seed, 1))
	for c, condition := range []result.Condition{result.Idle, result.UnderLoad, result.LongContext, result.CacheHit} {
		count := []int{32, 32, 4, 8}[c]
		for i := range count {
			prompt := uint64(100*c + i)
			one := result.Case{Condition: condition, ID: fmt.Sprint(i), Prompt: fmt.Sprint("prompt ", i), Answer: s.answer(condition, prompt, luck)}
			if i < max(4, count/4) {
				one.Again = new(s.answer(condition, prompt, luck))
			}
			sample.Cases = append(sample.Cases, one)
		}
	}
	return []result.Sample{sample}
}

func says(text string, length int) func(*record.Answer) {
	return func(a *record.Answer) { *a = record.Answer{Text: text, Length: length} }
}

func TestEachKindOfChangeGetsItsVerdict(t *testing.T) {
	garbage := says(strings.Repeat("!", 32), 32)
	down := func(a *record.Answer) { *a = record.Answer{Error: "HTTP 500"} }
	cut := func(a *record.Answer) { a.Text, a.Length, a.Tokens = a.Text[:20], 4, a.Tokens[:4] }
	everySixth := func(edit func(*record.Answer)) func(*record.Answer) {
		n := 0
		return func(a *record.Answer) {
			n++
			if n%6 == 0 {
				edit(a)
			}
		}
	}
	nan := func(a *record.Answer) { a.Tokens, a.NaN = nil, true }
	lateGarbage := func(a *record.Answer) { a.Text, a.Tokens = a.Text[:40]+strings.Repeat("!", 24), nil }
	lateNaN := func(a *record.Answer) { lateGarbage(a); nan(a) }
	words := says(strings.Repeat(" word", 32), 32)
	calls := func(arguments string) func(*record.Answer) {
		return func(a *record.Answer) { a.Calls = []record.Call{{Name: "f", Arguments: arguments}} }
	}
	rescored := func(a *record.Answer) {
		for i := range a.Tokens {
			a.Tokens[i].LogProb--
		}
	}
	byID := func(a *record.Answer) {
		for i, t := range a.Tokens {
			a.Tokens[i].Text, a.Tokens[i].Top = "id:"+t.Text, lo.MapKeys(t.Top, func(_ float64, text string) string { return "id:" + text })
		}
	}
	ranked := func(n int) func(*record.Answer) { // the last token is the nth likeliest
		return func(a *record.Answer) {
			last := &a.Tokens[len(a.Tokens)-1]
			text := slices.SortedFunc(maps.Keys(last.Top), func(x, y string) int { return cmp.Compare(last.Top[y], last.Top[x]) })[n-1]
			a.Text, last.Text, last.LogProb = strings.TrimSuffix(a.Text, last.Text)+text, text, last.Top[text]
		}
	}
	unlikely, penalised := ranked(5), ranked(4)
	for _, tc := range []struct {
		name       string
		base, next server
		options    outputs.Options
		outcome    result.Outcome
		why        result.Kind // where only one is right
	}{
		{name: "none", outcome: result.Passed, why: result.OutputsAgree},
		{name: "rounding", next: server{noise: 0.02}, outcome: result.Passed, why: result.OutputsAgree},
		{name: "coarse weights", next: server{noise: 0.2}, outcome: result.Failed, why: result.LogProbsDiffer},
		{name: "coarse weights on purpose", next: server{noise: 0.2}, options: outputs.Options{Tolerance: 0.3}, outcome: result.Passed},
		{name: "a stricter tolerance", next: server{noise: 0.02}, options: outputs.Options{Tolerance: 0.001}, outcome: result.Failed},
		{name: "noise that the baseline has", base: server{noise: 0.06}, next: server{noise: 0.06}, outcome: result.Passed},
		{name: "the same from one start of a still one", next: server{noise: 0.085}, outcome: result.Undecided, why: result.OneBaseStart},
		{name: "other scores for the same replies", next: server{edit: rescored}, outcome: result.Passed},
		{name: "a listed token that was no near tie", next: server{edit: unlikely}, outcome: result.Failed, why: result.TextDiffers},
		{name: "the same under a penalty", base: server{edit: penalised}, next: server{edit: unlikely}, outcome: result.Passed},
		{name: "another ending", next: server{edit: func(a *record.Answer) { a.Ending = "abort" }}, outcome: result.Failed,
			why: result.EndingsDiffer},
		{name: "arguments in another spelling", base: server{edit: calls(`{"a": 1, "b": "é"}`)},
			next: server{edit: calls(`{"b":"\u00e9","a":1}`)}, outcome: result.Passed},
		{name: "other arguments", base: server{edit: calls(`{"a": 1}`)}, next: server{edit: calls(`{"a": "1"}`)}, outcome: result.Failed,
			why: result.CallsDiffer},
		{name: "tokens named by their ids", base: server{edit: byID}, next: server{noise: 0.02}, outcome: result.Passed},
		{name: "other weights behind ids", base: server{edit: byID}, next: server{weights: 1}, outcome: result.Failed,
			why: result.OpeningsDiffer},
		{name: "wrong tokens", next: server{corrupt: 0.05}, outcome: result.Failed, why: result.OutsideTopFive},
		{name: "wrong tokens, high tolerance", next: server{corrupt: 0.05}, options: outputs.Options{Tolerance: 0.3}, outcome: result.Failed},
		{name: "wrong only under load", next: server{corrupt: 0.05, only: result.UnderLoad}, outcome: result.Failed, why: result.OutsideTopFive},
		{name: "wrong only when long", next: server{corrupt: 0.05, only: result.LongContext}, outcome: result.Failed, why: result.OutsideTopFive},
		{name: "wrong only from the cache", next: server{corrupt: 0.05, only: result.CacheHit}, outcome: result.Failed,
			why: result.OutsideTopFive},
		{name: "garbage", next: server{edit: garbage}, outcome: result.Failed, why: result.Looping},
		{name: "garbage, whatever is allowed", next: server{model: "x", edit: garbage}, options: outputs.Options{Tolerance: 100},
			outcome: result.Failed},
		{name: "garbage under another name", next: server{model: "x", edit: garbage}, outcome: result.Failed},
		{name: "a little garbage", next: server{edit: says("!!!!", 4)}, outcome: result.Failed, why: result.Resized},
		{name: "garbage after a looping model", base: server{edit: words}, next: server{model: "x", edit: garbage}, outcome: result.Failed,
			why: result.Looping},
		{name: "late garbage without scores", next: server{edit: lateGarbage}, outcome: result.Failed, why: result.Looping},
		{name: "NaN in a few replies", next: server{model: "x", edit: everySixth(lateNaN)}, outcome: result.Failed, why: result.NaNLogProbs},
		{name: "no numbers but the same text", next: server{edit: nan}, outcome: result.Passed},
		{name: "no numbers on either side", base: server{edit: nan}, next: server{noise: 0.02, edit: nan}, outcome: result.Passed,
			why: result.OutputsAgree},
		{name: "a few blank replies", next: server{edit: everySixth(says("", 0))}, outcome: result.Failed, why: result.EndingsDiffer},
		{name: "blank replies", next: server{edit: says("", 0)}, outcome: result.Failed},
		{name: "replies cut short", next: server{edit: cut}, outcome: result.Failed, why: result.Resized},
		{name: "failed requests", next: server{edit: down, only: result.LongContext}, outcome: result.Failed, why: result.AnswersLost},
		{name: "weakly, rounding", base: server{blind: true}, next: server{noise: 0.02}, outcome: result.Passed},
		{name: "weakly, other weights", base: server{blind: true}, next: server{weights: 1}, outcome: result.Failed, why: result.OpeningsDiffer},
		{name: "other weights that give no scores", next: server{weights: 1, blind: true}, outcome: result.Failed, why: result.TextDiffers},
		{name: "both are blank", base: server{edit: says("", 0)}, next: server{edit: says(" ", 1)}, outcome: result.Undecided,
			why: result.TooFewAnswers},
		{name: "both fail", base: server{edit: down}, next: server{edit: down}, outcome: result.Undecided, why: result.TooFewAnswers},
		{name: "a baseline that samples", base: server{noise: 1}, next: server{noise: 1}, outcome: result.Undecided,
			why: result.UnsteadyBaseline},
		{name: "a corrupt baseline", base: server{corrupt: 0.05}, next: server{corrupt: 0.05}, outcome: result.Undecided},
		{name: "an alias", next: server{model: "x"}, outcome: result.Passed},
		{name: "wrong tokens under an alias", next: server{model: "x", corrupt: 0.05}, outcome: result.Failed},
		{name: "another model", next: server{model: "x", weights: 1}, outcome: result.Undecided, why: result.OtherModel},
		{name: "another model that must agree", next: server{model: "x", weights: 1}, options: outputs.Options{SameModel: true},
			outcome: result.Failed},
		{name: "other weights under one name", next: server{weights: 1}, outcome: result.Failed},
		{name: "another quantization's file", base: server{model: "/m/Qwen3-8B-F16.gguf"},
			next: server{model: "qwen3-8b.Q4_K_M.gguf", noise: 0.2}, outcome: result.Failed},
		{name: "another quantization's repo", base: server{model: "Qwen/Qwen3-8B"}, next: server{model: "x/Qwen3-8B-FP8-dynamic", noise: 0.2},
			outcome: result.Failed},
		{name: "another size", base: server{model: "Qwen/Qwen3-8B"}, next: server{model: "Qwen/Qwen3-4B", weights: 1}, outcome: result.Undecided},
		{name: "switched off", next: server{edit: garbage}, options: outputs.Options{Off: true}, outcome: result.Unchecked,
			why: result.OutputCheckOff},
	} {
		t.Run(tc.name, func(t *testing.T) {
			check := outputs.Compare(tc.base.sample(1), tc.next.sample(2), tc.options)
			why := check.Findings[0]
			assert.Equal(t, tc.outcome, check.Outcome, why)
			assert.Equal(t, tc.outcome, why.Effect())
			if tc.why != "" {
				assert.Equal(t, tc.why, why.Kind)
			}
			if tc.next.only != "" {
				assert.Equal(t, tc.next.only, why.Condition)
			}
			if tc.base.blind || tc.next.blind {
				assert.True(t, check.Conditions[0].Weak)
			}
		})
	}
}

func TestTheFiguresOfAReason(t *testing.T) {
	why := func(base, next server) result.Finding {
		return outputs.Compare(base.sample(1), next.sample(2), outputs.Options{}).Findings[0].Finding
	}
	down := func(a *record.Answer) { *a = record.Answer{Error: "HTTP 500"} }
	assert.Equal(t, result.Finding{Kind: result.OutputsAgree, Name: "replies", Count: 76, Of: 76}, why(server{}, server{}))
	assert.Equal(t, result.Finding{Kind: result.AnswersLost, Count: 4, Of: 4}, why(server{}, server{edit: down, only: result.LongContext}))
	assert.Equal(t, "HTTP 500", why(server{edit: down}, server{edit: down}).Detail)
	coarse := why(server{}, server{noise: 0.2})
	assert.InDelta(t, 0.15, coarse.Value, 0.05)
	assert.Equal(t, outputs.DefaultTolerance, coarse.Against)
	blind := why(server{blind: true}, server{noise: 0.02})
	assert.Positive(t, blind.Most)
	assert.Equal(t, blind.Of-blind.Count, blind.Most, "all that part have only their texts to go by")
}

func TestAServerThatRoundsAnewEachTimeNeverFailsAndACorruptOneAlwaysDoes(t *testing.T) {
	for seed := range uint64(10) {
		steady := server{weights: seed, noise: 0.02}
		corrupt, base := steady, steady.sample(3*seed)
		corrupt.corrupt = 0.01
		check := outputs.Compare(base, steady.sample(3*seed+1), outputs.Options{})
		assert.Equal(t, result.Passed, check.Outcome, "seed %d: %v", seed, check.Findings)
		assert.Equal(t, result.Failed, outputs.Compare(base, corrupt.sample(3*seed+2), outputs.Options{}).Outcome, "seed %d", seed)
	}
}

func TestTwoStartsOfAStillBaselineExcuseNothing(t *testing.T) {
	check := outputs.Compare(slices.Concat(server{}.sample(1), server{}.sample(2)), server{noise: 0.085}.sample(3), outputs.Options{})
	assert.Equal(t, result.LogProbsDiffer, check.Findings[0].Kind)
}

func TestAFailureShowsWhereTheRepliesPart(t *testing.T) {
	base, next := server{edit: says("Café au lait", 4)}, server{edit: says("Cafè!", 4)}
	check := outputs.Compare(base.sample(1), next.sample(1), outputs.Options{})
	require.Equal(t, result.Failed, check.Outcome)
	assert.Equal(t, &result.Parting{Prompt: "prompt 0", Common: "Caf", Base: "é au lait", New: "è!"}, check.Conditions[0].Example)
}

func TestSidesThatCannotBeComparedNeverPass(t *testing.T) {
	base, chat, strange := server{}.sample(1), server{}.sample(1), server{}.sample(1)
	chat[0].Chat = true
	for i := range strange[0].Cases {
		strange[0].Cases[i].ID += "x"
	}
	assert.Equal(t, result.Unchecked, outputs.Compare(nil, base, outputs.Options{}).Outcome)
	assert.Equal(t, result.Undecided, outputs.Compare(base, nil, outputs.Options{}).Outcome)
	assert.Equal(t, result.Undecided, outputs.Compare(base, chat, outputs.Options{}).Outcome)
	assert.Equal(t, result.OtherTemplate, outputs.Compare(base, chat, outputs.Options{}).Findings[0].Kind)
	assert.Equal(t, result.Undecided, outputs.Compare(base, strange, outputs.Options{}).Outcome)
}

func TestAConditionWithOtherPromptsIsUndecidedAndOneThatASideLacksIsNamed(t *testing.T) {
	base, shorter, idler := server{}.sample(1), server{}.sample(1), server{}.sample(1)
	for i, c := range shorter[0].Cases {
		if c.Condition == result.LongContext {
			shorter[0].Cases[i].ID += "x"
		}
	}
	check := outputs.Compare(base, shorter, outputs.Options{})
	assert.Equal(t, result.Undecided, check.Outcome)
	assert.Equal(t, result.OutputFinding{Finding: result.Finding{Kind: result.OtherPrompts}, Condition: result.LongContext}, check.Findings[0])

	idler[0].Cases = slices.DeleteFunc(idler[0].Cases, func(c result.Case) bool { return c.Condition == result.UnderLoad })
	check = outputs.Compare(idler, base, outputs.Options{})
	assert.Equal(t, result.Passed, check.Outcome)
	assert.Equal(t, []result.OutputFinding{{Finding: result.Finding{Kind: result.OneSided}, Condition: result.UnderLoad}}, check.Findings[1:])
}

func TestConfigsAreMatchedByNameAndTheWorstCounts(t *testing.T) {
	named := func(name string, s server) result.Sample {
		sample := s.sample(1)[0]
		sample.Config = name
		return sample
	}
	base := []result.Sample{named("a", server{}), named("b", server{weights: 1})}
	assert.Equal(t, result.Passed, outputs.Compare(base, base, outputs.Options{}).Outcome)
	assert.Equal(t, result.Passed, outputs.Compare(base, base[:1], outputs.Options{}).Outcome)
	check := outputs.Compare(base, []result.Sample{base[0], named("b", server{})}, outputs.Options{})
	assert.Equal(t, result.Failed, check.Outcome)
	assert.Equal(t, "b", check.Findings[0].Config)
}

func TestFoldLetsOutputsWorsenAVerdictAndNeverImproveIt(t *testing.T) {
	for _, tc := range []struct {
		speed, check, want result.Outcome
	}{
		{result.Passed, result.Failed, result.Failed},
		{result.Undecided, result.Failed, result.Failed},
		{result.Failed, result.Failed, result.Failed},
		{result.Passed, result.Undecided, result.Undecided},
		{result.Failed, result.Undecided, result.Failed},
		{result.Undecided, result.Passed, result.Undecided},
		{result.Passed, result.Unchecked, result.Passed},
	} {
		gate := result.Gate{Outcome: tc.speed}
		outputs.Fold(&gate, result.OutputCheck{Outcome: tc.check})
		assert.Equal(t, result.Gate{Outcome: tc.want, Outputs: &result.OutputCheck{Outcome: tc.check}}, gate)
	}
}
