package wording

import "github.com/slobench/slobench/harness/internal/result"

// predictionClauses are the [clauses] on why Tune searches a config, on a fit, and on where a prediction leaves what was measured.
var predictionClauses = map[result.Kind]string{
	result.ConfigRequired: "it is required",
	result.Unexplored:     "no similar config has been measured yet",
	result.Unpredictable:  "{{if .Name}}it has a wider limit than {{.Name}}{{else}}it cannot be predicted{{end}}",
	result.RatePredicted:  "{{figure .Value}}/s is predicted from {{.Name}}",
	result.LoadsUnfit:     "Not fitted, because {{.Detail}}: {{.Name}}.",
	result.LoadsThinned:   "Of {{.Of}} usable loads, {{.Count}} were fitted, from the lightest to the heaviest.",
	result.SeqsUnstated: "No limit on running sequences is stated, and the loads " +
		"{{if .Most}}show one of {{.Most}}{{else}}met none, so none is assumed{{end}}.",
	result.StepUnstated: "No limit on a step's tokens is stated, so {{.Most}} is assumed.",
	result.OutOfRange: `{{if eq .Name "batch"}}batches{{else if eq .Name "step"}}a step's tokens{{else}}{{.Name}} tokens{{end}} ` +
		"{{if gt .Value .Against}}above{{else}}below{{end}} the {{whole .Against}} measured",
	result.KVUnmeasured:   "a KV pool that fills, at a size that was not measured",
	result.HitsUnmeasured: "shared prefixes, which count in full since no cache hit was measured",
}
