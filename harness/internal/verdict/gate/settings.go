package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// settings say what a trial measured.
type settings struct {
	endpoint, model, workload string
	size                      size
	unnamed                   bool // the workload only rounds the lengths
}

func settingsOf(f benchfile.File, r benchfile.Result) settings {
	endpoint := f.Setting(r, benchfile.KeyEndpoint)
	return settings{
		endpoint: endpoint, model: f.Setting(r, benchfile.KeyModel), workload: f.Setting(r, benchfile.KeyWorkload),
		size: sizeOf(f, r, endpoint), unnamed: slices.Contains(f.Comments, benchfile.WorkloadFromLengths),
	}
}

// difference words the first setting in which two trials differ, or is "" if they are alike.
func (s settings) difference(other settings) string {
	switch {
	case s.endpoint != other.endpoint:
		return against(benchfile.KeyEndpoint, s.endpoint, other.endpoint)
	case s.model != other.model:
		return against(benchfile.KeyModel, s.model, other.model)
	case s.workload != other.workload && (!s.unnamed || !other.unnamed || !s.size.near(other.size)):
		return against(benchfile.KeyWorkload, s.workload, other.workload)
	}
	return ""
}

func against(key, base, next string) string { return fmt.Sprintf("%s: %q against %q", key, base, next) }

// conditions are the values that a benchmark's trials recorded for each setting of one kind.
type conditions map[string][]string

// differences words the settings in which later conditions differ. What only one side recorded is no difference.
func (c conditions) differences(later conditions) []string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if later[key] != nil && !slices.Equal(c[key], later[key]) {
			found = append(found, against(key, strings.Join(c[key], ", "), strings.Join(later[key], ", ")))
		}
	}
	return found
}

// recorded counts what go test says of its machine as part of the setup.
func recorded(kind benchfile.Condition, f benchfile.File, r benchfile.Result) conditions {
	values := f.Recorded(kind, r)
	if kind != benchfile.Setup {
		return values
	}
	for _, key := range []string{"goos", "goarch", "cpu"} {
		if value := f.Setting(r, key); value != "" {
			values[key] = []string{value}
		}
	}
	return values
}
