package surface

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Write writes a judged surface as JSON, a request to a line, without building the text in memory.
func (s *Surface) Write(w io.Writer) error {
	out, e := bufio.NewWriterSize(w, 1<<16), new(encoder) // both keep their first error for the end
	fmt.Fprintf(out, "{\"schema\":%q,\n", Schema)
	for _, key := range slices.Sorted(maps.Keys(s.provenance)) {
		fmt.Fprintf(out, "%s:%s,\n", encode(e, key), encode(e, s.provenance[key]))
	}
	if s.unfinished {
		fmt.Fprint(out, "\"unfinished\":true,\n")
	}
	fmt.Fprintf(out, "\"contract\":%s,\n\"rankings\":%s,\n", encode(e, s.Contract), encode(e, s.rankings()))
	fmt.Fprintf(out, "\"best\":%s,\n\"config_results\":[", encode(e, s.best()))
	for i, own := range s.entries {
		head := entry{Config: own.Config, Error: own.Error, NeverStarted: own.NeverStarted}
		fmt.Fprintf(out, `%s%s,"loads":[`, separator(i), unclosed(e, head))
		for j, l := range own.Loads {
			head := struct {
				Config config `json:"config"`
				load
			}{own.Config, *l}
			head.Requests = nil
			fmt.Fprintf(out, `%s%s,"requests":[`, separator(j), unclosed(e, head))
			for k := range l.Requests {
				_, _ = out.Write(l.Requests[k].appendJSON(append(out.AvailableBuffer(), separator(k)...), e))
			}
			fmt.Fprint(out, "]}")
		}
		fmt.Fprint(out, "]}")
	}
	fmt.Fprint(out, "]}\n")
	return cmp.Or(e.err, out.Flush())
}

// A rank is a standing as the file has it.
type rank struct {
	Config config `json:"config"`
	verdict.Standing
	Summary string `json:"summary"`
}

func (s *Surface) rankings() map[string][]rank {
	rankings := map[string][]rank{}
	for limit, standings := range s.Ranking.Standings {
		rankings[limit.Key()] = []rank{}
		for _, standing := range standings {
			rankings[limit.Key()] = append(rankings[limit.Key()], rank{config{standing.Config}, standing, wording.Standing(standing)})
		}
		// The file's order is by the highest feasible rate, sustained or not.
		slices.SortFunc(rankings[limit.Key()], func(a, b rank) int {
			return cmp.Or(cmp.Compare(b.feasible(), a.feasible()), strings.Compare(a.Config.Name, b.Config.Name))
		})
	}
	return rankings
}

func (r rank) feasible() float64 {
	if r.RatePerGPU == nil {
		return 0
	}
	return plain.Round(*r.RatePerGPU, 12)
}

func (s *Surface) best() map[string]result.Best {
	return lo.MapKeys(s.Ranking.Best, func(_ result.Best, limit slo.Tier) string { return limit.Key() })
}

type encoder struct{ err error }

func encode[T any](e *encoder, value T) []byte {
	data, err := json.Marshal(value)
	e.err = cmp.Or(e.err, err)
	return bytes.ToValidUTF8(data, []byte("\uFFFD"))
}

// unclosed encodes an object without its last brace, so that further keys can follow.
func unclosed[T any](e *encoder, object T) []byte {
	return bytes.TrimSuffix(encode(e, object), []byte("}"))
}

// separator starts the line of a list's element.
func separator(index int) string {
	if index == 0 {
		return "\n"
	}
	return ",\n"
}
