package outputs_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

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
	for name, tc := range map[string]struct {
		base, next server
		options    outputs.Options
		outcome    result.Outcome
		reason     string
	}{
		"none":                          {outcome: result.Passed, reason: "76 of 76 replies are identical"},
		"rounding":                      {next: server{noise: 0.02}, outcome: result.Passed, reason: "the rest within the tolerance"},
		"coarse weights":                {next: server{noise: 0.2}, outcome: result.Failed, reason: "log-probabilities differ by 0.1"},
		"coarse weights on purpose":     {next: server{noise: 0.2}, options: outputs.Options{Tolerance: 0.3}, outcome: result.Passed},
		"a stricter tolerance":          {next: server{noise: 0.02}, options: outputs.Options{Tolerance: 0.001}, outcome: result.Failed},
		"noise that the baseline has":   {base: server{noise: 0.06}, next: server{noise: 0.06}, outcome: result.Passed},
		"the same from a still one":     {next: server{noise: 0.085}, outcome: result.Failed},
		"wrong tokens":                  {next: server{corrupt: 0.05}, outcome: result.Failed, reason: "outside the other side's top five"},
		"wrong tokens, high tolerance":  {next: server{corrupt: 0.05}, options: outputs.Options{Tolerance: 0.3}, outcome: result.Failed},
		"wrong only under load":         {next: server{corrupt: 0.05, only: result.UnderLoad}, outcome: result.Failed, reason: "(under load)"},
		"wrong only when long":          {next: server{corrupt: 0.05, only: result.LongContext}, outcome: result.Failed, reason: "(long context)"},
		"wrong only from the cache":     {next: server{corrupt: 0.05, only: result.CacheHit}, outcome: result.Failed, reason: "(cache hit)"},
		"garbage":                       {next: server{edit: garbage}, outcome: result.Failed, reason: "over and over"},
		"garbage, whatever is allowed":  {next: server{model: "x", edit: garbage}, options: outputs.Options{Tolerance: 100}, outcome: result.Failed},
		"garbage under another name":    {next: server{model: "x", edit: garbage}, outcome: result.Failed},
		"a little garbage":              {next: server{edit: says("!!!!", 4)}, outcome: result.Failed, reason: "from their first words"},
		"garbage after a looping model": {base: server{edit: words}, next: server{model: "x", edit: garbage}, outcome: result.Failed, reason: "over and over"},
		"late garbage without scores":   {next: server{edit: lateGarbage}, outcome: result.Failed, reason: "over and over"},
		"NaN in a few replies":          {next: server{model: "x", edit: everySixth(lateNaN)}, outcome: result.Failed, reason: "are NaN"},
		"no numbers but the same text":  {next: server{edit: nan}, outcome: result.Passed},
		"no numbers on either side":     {base: server{edit: nan}, next: server{noise: 0.02, edit: nan}, outcome: result.Passed, reason: "by their text only"},
		"a few blank replies":           {next: server{edit: everySixth(says("", 0))}, outcome: result.Failed, reason: "from their first words"},
		"blank replies":                 {next: server{edit: says("", 0)}, outcome: result.Failed},
		"replies cut short":             {next: server{edit: cut}, outcome: result.Failed, reason: "under half"},
		"failed requests":               {next: server{edit: down, only: result.LongContext}, outcome: result.Failed, reason: "4 of 4 requests failed"},
		"weakly, rounding":              {base: server{blind: true}, next: server{noise: 0.02}, outcome: result.Passed},
		"weakly, other weights":         {next: server{weights: 1, blind: true}, outcome: result.Failed, reason: "from their first words"},
		"both are blank":                {base: server{edit: says("", 0)}, next: server{edit: says(" ", 1)}, outcome: result.Undecided, reason: "too few prompts"},
		"both fail":                     {base: server{edit: down}, next: server{edit: down}, outcome: result.Undecided, reason: "HTTP 500"},
		"a baseline that samples":       {base: server{noise: 1}, next: server{noise: 1}, outcome: result.Undecided, reason: "does not agree with itself"},
		"a corrupt baseline":            {base: server{corrupt: 0.05}, next: server{corrupt: 0.05}, outcome: result.Undecided},
		"an alias":                      {next: server{model: "x"}, outcome: result.Passed},
		"wrong tokens under an alias":   {next: server{model: "x", corrupt: 0.05}, outcome: result.Failed},
		"another model":                 {next: server{model: "x", weights: 1}, outcome: result.Unchecked, reason: "m and x answer as different models do"},
		"another model that must agree": {next: server{model: "x", weights: 1}, options: outputs.Options{SameModel: true}, outcome: result.Failed},
		"other weights under one name":  {next: server{weights: 1}, outcome: result.Failed},
		"another quantization's file":   {base: server{model: "/m/Qwen3-8B-F16.gguf"}, next: server{model: "qwen3-8b.Q4_K_M.gguf", noise: 0.2}, outcome: result.Failed},
		"another quantization's repo":   {base: server{model: "Qwen/Qwen3-8B"}, next: server{model: "x/Qwen3-8B-FP8-dynamic", noise: 0.2}, outcome: result.Failed},
		"another size":                  {base: server{model: "Qwen/Qwen3-8B"}, next: server{model: "Qwen/Qwen3-4B", weights: 1}, outcome: result.Unchecked},
		"switched off":                  {next: server{edit: garbage}, options: outputs.Options{Off: true}, outcome: result.Unchecked, reason: "SLOBENCH_OUTPUT_CHECK"},
	} {
		t.Run(name, func(t *testing.T) {
			check := outputs.Compare(tc.base.sample(1), tc.next.sample(2), tc.options)
			assert.Equal(t, tc.outcome, check.Outcome, check.Reason)
			assert.Contains(t, check.Reason, tc.reason)
			if tc.base.blind || tc.next.blind {
				assert.Contains(t, strings.Join(check.Notes, "\n"), "weaker")
			}
		})
	}
}

func TestAServerThatRoundsAnewEachTimeNeverFailsAndACorruptOneAlwaysDoes(t *testing.T) {
	for seed := range uint64(10) {
		steady := server{weights: seed, noise: 0.02}
		corrupt, base := steady, steady.sample(3*seed)
		corrupt.corrupt = 0.01
		check := outputs.Compare(base, steady.sample(3*seed+1), outputs.Options{})
		assert.Equal(t, result.Passed, check.Outcome, "seed %d: %s", seed, check.Reason)
		assert.Equal(t, result.Failed, outputs.Compare(base, corrupt.sample(3*seed+2), outputs.Options{}).Outcome, "seed %d", seed)
	}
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
	assert.Equal(t, result.Unchecked, outputs.Compare(base, nil, outputs.Options{}).Outcome)
	assert.Contains(t, outputs.Compare(base, chat, outputs.Options{}).Reason, "chat template")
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
	assert.Contains(t, check.Reason, "long context, the sides were not asked the same prompts")

	idler[0].Cases = slices.DeleteFunc(idler[0].Cases, func(c result.Case) bool { return c.Condition == result.UnderLoad })
	check = outputs.Compare(idler, base, outputs.Options{})
	assert.Equal(t, result.Passed, check.Outcome)
	assert.Equal(t, []string{"under load: not compared, because only one side was tested so"}, check.Notes)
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
	assert.Contains(t, check.Reason, "b: outputs changed")
}

func TestFoldLetsOutputsWorsenAVerdictAndNeverImproveIt(t *testing.T) {
	for _, tc := range []struct {
		speed, check, want result.Outcome
		reason             string
	}{
		{result.Passed, result.Failed, result.Failed, "wrong. Speed passed: fast"},
		{result.Undecided, result.Failed, result.Failed, "wrong. Speed undecided: fast"},
		{result.Failed, result.Failed, result.Failed, "wrong. Speed failed: fast"},
		{result.Passed, result.Undecided, result.Undecided, "wrong. Speed passed: fast"},
		{result.Failed, result.Undecided, result.Failed, "fast"},
		{result.Undecided, result.Passed, result.Undecided, "fast"},
		{result.Passed, result.Unchecked, result.Passed, "fast"},
	} {
		gate := result.Gate{Outcome: tc.speed, Reason: "fast"}
		outputs.Fold(&gate, result.OutputCheck{Outcome: tc.check, Reason: "wrong"})
		assert.Equal(t, result.Gate{Outcome: tc.want, Reason: tc.reason, Outputs: &result.OutputCheck{Outcome: tc.check, Reason: "wrong"}}, gate)
	}
}
