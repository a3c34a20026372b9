package wording

import (
	"fmt"
	"strings"
	"text/template"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Phrases that several reasons share.
const (
	needsSamples = "{{if .Needed}}: needs about {{count .Needed .Name}} a side{{end}}"
	needsRuns    = `{{if .Needed}}: needs {{count .Needed "more run"}}{{end}}`
	fewRuns      = "too few runs, {{.Count}} of {{.Of}}" + needsRuns
	restarts     = ", so the gate cannot tell a real change from the variation between restarts"
	meanLength   = "the {{.Name}} of {{.Load}} have a mean of "
	sideLengths  = meanLength + "{{length .Against}} tokens in the baseline and {{length .Value}} in the new run"
	runLengths   = meanLength + "{{length .Value}} tokens, against {{length .Against}} before"
	metSLO       = "{{.Count}} of {{.Of}} requests met the SLO"
	hurried      = "the search was short of time, and the probe that held "
	replies      = "{{.Count}} of {{.Of}} replies "
	allowed      = ", where {{small .Against}} is allowed"
	sameAPI      = "; give both the same SLOBENCH_API"
	poor         = "Predictions from {{.Name}} were poor, since "
	margin       = ".{{if .Against}} So Tune left out only configs that would lose even at {{percent .Against}} above their prediction.{{end}}"
)

// reasons holds a template of a [result.Finding] for each kind that is about one part of a run.
var reasons = map[result.Kind]string{
	result.WithinThreshold: "within its threshold",
	result.Improved:        "improved",
	result.ExactWithin:     "exact",
	result.DriftWithin:     "a gradual drift",
	result.Regressed:       "over its threshold",
	result.ExactWorse:      "exact",
	result.DriftWorse:      "a gradual drift",
	result.NewFailures:     `{{.Count}} failed in {{count .Of "trial"}}`,
	result.BothSidesFail:   "requests fail on both sides",
	result.TooFewSamples:   "too few {{.Name}}s: has {{.Of}} and {{.Count}}, needs {{.Needed}} a side",
	result.NotSignificant:  "over the threshold but not significant" + needsSamples,
	result.TooNoisy:        "too noisy to rule out twice the threshold" + needsSamples,
	result.EveryRunFails:   "requests fail in every run",
	result.TooFewRuns:      fewRuns,
	result.NoisySeries:     "too noisy to rule out twice the threshold" + needsRuns,
	result.MayBeChance:     "which may be chance: needs at least 1 more run",
	result.MayBeMended:     "but the latest runs look better again: needs at least 1 more run",
	result.NotInLastRun:    "but missing from the last run" + needsRuns,
	result.LastRunUnlike:   "but the last run cannot be compared",
	result.NewSeries:       "new, with " + fewRuns,
	result.Replaced:        "another setup has replaced it",
	result.Discontinued:    "no longer measured",

	result.LengthsUnlike: sideLengths + ", so their speeds may not be comparable",
	result.ComparisonCut: "the comparison was cut short",
	result.LengthsChanged: "since {{.Detail}}, " + runLengths +
		", so its speed cannot be compared: find out why, or name only the runs since then",
	result.LastLengthsUnlike: "in {{.Detail}}, " + runLengths + ", so its speed may not be comparable",
	result.FellToZero: "in {{.Detail}}, {{.Name}} of {{.Load}} fell to {{.Value}}, which means that it was not measured; " +
		"if that is intended, set the threshold {{.Name}}=off",
	result.LastRunUnusable: "the last run cannot be judged, so 1 more run is needed: {{.Detail}}",
	result.NoSeries:        "no benchmark has results to judge" + needsRuns,
	result.NoneRegressed:   `no regression remains in {{count .Count "metric"}} over {{count .Of "run"}}`,

	result.SamplesSpent:     "the budget of {{count .Most .Name}} is spent",
	result.BudgetTooSmall:   "stopped early, as the budget of {{count .Most .Name}} is too small",
	result.BaselineTooSmall: "stopped early, as the stored baseline has too few trials",
	result.BaselineTooNoisy: "stopped early, as the stored baseline is too noisy for new trials to help",
	result.CannotRestart:    "only a plan that launches the server can add new runs",
	result.CannotPass:       "stopped early, as further samples could not make it pass",
	result.FewStoredRuns:    "the baseline has fewer than three runs" + restarts,
	result.StartedOnce:      "each server was started only once" + restarts,
	result.StoredAtOnce: "the baseline's starts were all stored at one time, " +
		"so the gate cannot tell a real change from a drift of the machine since then",
	result.SetupDiffers:  "the baseline and the new run differ in {{.Detail}}",
	result.LengthsDiffer: sideLengths,
	result.NewMetric:     "the baseline has no {{.Name}}, so that was not compared",
	result.TooGood:       "{{.Name}} of {{.Load}} is over {{.Value}} times better, so check that it still does the work",

	result.ProbeHeld:      metSLO + ", and the server kept up",
	result.MissedAlone:    "only " + metSLO + ", sent one at a time",
	result.ProbeTooShort:  metSLO + ", but the probe was too short to tell whether the server kept up",
	result.DrainChanged:   "the requests that were still in flight changed the result: " + metSLO,
	result.SentAlone:      metSLO + ", sent one at a time",
	result.CompletionRate: "completed {{figure .Value}}/s, each in {{.Latency}}",
	result.ProbeRefused:   "{{.Count}} of {{.Of}} requests were refused or failed",

	result.Bracketed:      "{{figure .Value}}/s held, but not {{figure .Against}}/s",
	result.Saturated:      "{{figure .Value}}/s held, and the server saturates at {{figure .Against}}/s",
	result.OnlyLowerBound: "at least {{figure .Value}}/s: no rate was shown to be too high",
	result.NoRateHeld:     "no rate held, down to {{figure .Against}}/s",
	result.NoRateCanHold:  "no rate holds: requests miss the SLO even one at a time",
	result.NoRateJudged:   "no rate could be judged",
	result.Outclassed:     "dropped, since it did not hold {{figure .Value}}/s and had to hold {{figure .Against}}/s",
	result.RateUnjudged:   "the capacity may be higher, since {{figure .Value}}/s was not judged",
	result.InFlightCap:    "a higher rate would put over {{.Most}} requests in flight",
	result.PartOfTrace:    hurried + "covered only the first {{.Count}} of the trace's {{.Of}} requests",
	result.OpenSessions:   hurried + "ended before the last turns of the trace's sessions",
	result.MayBeLuck:      hurried + "was too short to rule out chance",
	result.SearchTimeSpent: "the budget ran out before the search ended" +
		"{{if .Latency}} (the next probe needed at least {{.Latency.Duration}}){{end}}",
	result.OtherSLO:         "the probes were chosen for another SLO, so search again to narrow this",
	result.NoPredictions:    "Nothing was predicted from {{.Name}}, since {{.Detail}}.",
	result.ModelMissed:      poor + "the model missed probes that it had not seen by {{percent .Value}}" + margin,
	result.PredictionMissed: poor + "the {{figure .Value}}/s predicted for {{.Detail}} was far from what its search found" + margin,

	result.OutputsAgree: "{{.Count}} of {{.Of}} {{.Name}} are identical{{if .Most}}, and {{.Most}} of the rest could be judged " +
		"by their text only{{else if lt .Count .Of}}, and the rest within the tolerance{{end}}",
	result.AnswersLost:    "{{.Count}} of {{.Of}} requests failed that the baseline answered",
	result.NaNLogProbs:    replies + "have log-probabilities that are NaN",
	result.Looping:        replies + "repeat one thing over and over",
	result.Resized:        replies + "are under half or over twice as long",
	result.OutsideTopFive: replies + "part at a token outside the other side's top five",
	result.LogProbsDiffer: "log-probabilities differ by {{figure .Value}} on average, where {{figure .Against}} is allowed",
	result.OpeningsDiffer: replies + "differ from their first words",
	result.Reshaped:       "{{.Count}} of {{.Of}} requests got {{.Name}} of another shape",
	result.Reordered:      "documents that the baseline scored well apart have changed places",
	result.MeanDistance:   "the {{.Name}} is {{small .Value}} on average" + allowed,
	result.OneDistance:    "the {{.Name}} of one input is {{small .Value}}" + allowed,
	result.NormsDiffer: "a vector has the length {{small .Value}} against the baseline's {{small .Against}}, " +
		"as when only one side normalises",
	result.OtherPrompts: "the sides were not asked the same prompts, as when the longest request nearly fills the context of only one",
	result.OtherRoutes:  "the sides were asked on different routes" + sameAPI,
	result.TooFewAnswers: "too few prompts were answered: {{.Count}} of {{.Of}} by both sides, " +
		"and {{.Most}} twice by the baseline{{with .Detail}} ({{.}}){{end}}",
	result.UnsteadyBaseline: "the baseline does not agree with itself" +
		"{{if .Name}}: its {{.Name}} is {{small .Value}} on average{{else}}, so its replies may not be greedy{{end}}",
	result.FlatScores:     "the baseline gives every document the same score, so its model may not be a reranker",
	result.SideUnsampled:  `{{or .Detail "the outputs of one side were not sampled"}}`,
	result.OutputCheckOff: "SLOBENCH_OUTPUT_CHECK is off",
	result.NoBaseOutputs:  "the baseline holds no outputs{{if .Count}} of this config{{else}}; make baseline stores one that does{{end}}",
	result.NoNewOutputs:   "the new run holds no outputs",
	result.OtherTemplate:  "only one side's route applies a chat template" + sameAPI,
	result.OtherModel:     "{{.Name}} and {{.Detail}} answer as different models do; SLOBENCH_OUTPUT_CHECK=1 requires them to agree",
	result.OneSided:       "not compared, because only one side was tested so",
}

var formats = template.FuncMap{
	"count":   plain.Count,
	"figure":  plain.Figure,
	"small":   result.OutputFigure,
	"length":  func(tokens float64) string { return plain.Number(plain.Round(tokens, 4)) },
	"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
}

func reason(f result.Finding) string {
	if reasons[f.Kind] == "" {
		return ""
	}
	var text strings.Builder
	if err := template.Must(template.New("").Funcs(formats).Parse(reasons[f.Kind])).Execute(&text, f); err != nil {
		panic(err) // a template names a field that findings lack
	}
	return text.String()
}
