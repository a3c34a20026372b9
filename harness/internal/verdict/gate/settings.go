package gate

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// settings say what a trial measured.
type settings struct {
	endpoint, model, workload string
	size                      size
}

func settingsOf(f benchfile.File, r benchfile.Result) settings {
	endpoint := f.Setting(r, benchfile.KeyEndpoint)
	return settings{endpoint, f.Setting(r, benchfile.KeyModel), f.Setting(r, benchfile.KeyWorkload), sizeOf(f, r, endpoint)}
}

// difference words the first setting in which two trials differ, or is "" if they are alike.
func (s settings) difference(other settings) string {
	switch {
	case s.endpoint != other.endpoint:
		return against(benchfile.KeyEndpoint, s.endpoint, other.endpoint)
	case s.model != other.model:
		return against(benchfile.KeyModel, s.model, other.model)
	case s.workload != other.workload && !s.roundedApart(other):
		return against(benchfile.KeyWorkload, s.workload, other.workload)
	}
	return ""
}

func against(key, base, next string) string { return fmt.Sprintf("%s: %q against %q", key, base, next) }

// roundedWorkload matches the workload of an imported result. Its groups are in the order of the measures.
var roundedWorkload = regexp.MustCompile(`^about (?:(\S+) tokens in, (\S+) out|(\S+) tokens a request)$`)

// roundedApart reports whether two workloads differ only because nearly equal lengths were rounded.
func (s settings) roundedApart(other settings) bool {
	ours, theirs := roundedWorkload.FindStringSubmatch(s.workload), roundedWorkload.FindStringSubmatch(other.workload)
	if ours == nil || theirs == nil {
		return false
	}
	for m := range roughReply {
		g, allowed := gap{base: s.size.lengths[m], next: other.size.lengths[m]}, benchfile.LengthTolerance
		if m == reply {
			allowed *= 2 // single trials scatter more than the means, which are checked next
		}
		if ours[1+m] != theirs[1+m] && (g.base == 0 || g.share() > allowed) {
			return false
		}
	}
	return true
}

// conditions are the values that a benchmark's trials recorded for each setting of one kind.
type conditions map[string][]string

// differences words the settings in which later conditions differ. What only one side recorded is no difference.
func (c conditions) differences(later conditions) []string {
	if len(c) == 0 {
		return nil
	}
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
