package bench

import (
	"regexp"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// inWorkload finds settings in what [workloadOf] writes, which is a stored format.
// Lengths are found only where they are the whole workload.
var inWorkload = map[string]*regexp.Regexp{
	"INPUT_TOKENS":  regexp.MustCompile(`^([\w:]+) in / [\w:]+ out;`),
	"OUTPUT_TOKENS": regexp.MustCompile(`^[\w:]+ in / ([\w:]+) out;`),
	"REQUESTS":      regexp.MustCompile(`; (\d+) requests;`),
	"DURATION":      regexp.MustCompile(`; (\d[\d.hm]*s);`),
	"ARRIVAL":       regexp.MustCompile(`; (?:` + benchfile.Typical + `)?(\S+) arrivals;`),
	"MAX_IN_FLIGHT": regexp.MustCompile(`; at most (\d+) in flight;`),
}

// inName finds the loads that the serving benchmark makes of its settings.
var inName = map[string]*regexp.Regexp{
	"RATES":       regexp.MustCompile(`^/rate=([\d.]+)$`),
	"CONCURRENCY": regexp.MustCompile(`^/concurrency=(\d+)$`),
}

// Settings returns the variables that a suite's results in f show, by name without SLOBENCH_.
// One in which they differ among themselves is the test's own.
func Settings(f benchfile.File, suite string) map[string]string {
	values := map[string][]string{}
	find := func(patterns map[string]*regexp.Regexp, text string) {
		for name, pattern := range patterns {
			if match := pattern.FindStringSubmatch(text); match != nil {
				values[name] = plain.AppendNew(values[name], match[1])
			}
		}
	}
	for _, r := range f.Results {
		of, _, load := benchfile.SplitConfig(benchfile.TrimProcs(r.Name))
		if of != Name(suite) {
			continue
		}
		workload := f.Setting(r, benchfile.KeyWorkload)
		find(inName, load)
		find(inWorkload, workload)
		if strings.Contains(workload, "; "+naturalEnds+";") {
			values["IGNORE_EOS"] = []string{"false"}
		}
		values["SEED"] = plain.AppendNew(values["SEED"], f.Recorded(benchfile.Sent, r)["seed"]...)
		values["WARMUP"] = plain.AppendNew(values["WARMUP"], f.Recorded(benchfile.Setup, r)["warmup"]...)
	}
	shown := map[string]string{}
	for name, texts := range values {
		if len(texts) == 1 || inName[name] != nil {
			shown[name] = strings.Join(texts, ",")
		}
	}
	return shown
}
