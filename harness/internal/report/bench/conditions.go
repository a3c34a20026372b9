package bench

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// recordConditions notes what moves the loads' figures without the server's software having changed, and is in no config line.
func recordConditions(f *benchfile.File, run *result.Run, loads []*result.Load) {
	for _, l := range loads {
		if !l.Decided() {
			continue
		}
		scope := ConfigName(run, l.Config)
		if run.Imported != "" {
			f.Record(benchfile.Setup, scope, benchfile.Pair{Key: "gpus", Value: plain.Number(run.Config(l.Config).GPUs)})
			continue
		}
		if seeded(run, l) {
			f.Record(benchfile.Sent, scope, benchfile.Pair{Key: "seed", Value: strconv.FormatUint(run.Settings.Seed, 10)})
		}
		f.Record(benchfile.Setup, scope, setup(run, l)...)
	}
}

// seeded reports whether another seed would have sent other requests, or sent them at other times.
func seeded(run *result.Run, l *result.Load) bool {
	set := &run.Settings
	classes := set.Workload
	if l.Class != nil {
		classes = l.Class.Over(classes)
	}
	switch {
	case l.Phase != nil && l.Phase.Cancel > 0,
		(l.Rate > 0 || l.Probe && l.Speed == 0) && !cmp.Or(l.Arrival, &set.Arrival).Even():
		return true
	case l.Speed > 0, l.Summary.Replies != nil && l.Class == nil: // a trace, or a fixed prompt
		return false
	}
	return workload.Seeded(classes)
}

func setup(run *result.Run, l *result.Load) []benchfile.Pair {
	set, server := &run.Settings, run.ServerOf(l)
	body, temperature := set.PublicBody(), benchfile.None
	if set.Temperature != nil {
		temperature = plain.Number(*set.Temperature)
	}
	return []benchfile.Pair{
		{Key: "gpus", Value: plain.Number(run.Config(l.Config).GPUs)},
		{Key: "model-file", Value: server.ModelFile},
		{Key: benchfile.KeyAnswerer, Value: server.Answerer},
		{Key: "route", Value: server.Route},
		{Key: "token-ids", Value: strconv.FormatBool(server.TokenIDs)},
		{Key: "exact-lengths", Value: strconv.FormatBool(server.ExactLengths)},
		{Key: "extra-body", Value: digest(len(body), body, slices.Collect(maps.Keys(body)))},
		{Key: "drop-fields", Value: cmp.Or(strings.Join(slices.Sorted(slices.Values(set.DropFields)), ","), benchfile.None)},
		{Key: "temperature", Value: temperature},
		{Key: "stop", Value: digest(len(set.Stop), set.Stop, nil)},
		{Key: "warmup", Value: strconv.Itoa(set.Warmup)},
		{Key: "proxy", Value: strconv.FormatBool(server.Proxy != "")},
		{Key: "clients", Value: strconv.Itoa(1 + len(l.Skew))},
	}
}

// digest stands for a user's n texts, which do not belong in a file that is committed: a hash of them, and then their names.
func digest(n int, texts any, names []string) string {
	if n == 0 {
		return benchfile.None
	}
	encoded, _ := json.Marshal(texts) // they came from JSON
	slices.Sort(names)
	return strings.TrimSuffix(fmt.Sprintf("%.4x:%s", sha256.Sum256(encoded), strings.Join(names, ",")), ":")
}
