package surface

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Write writes a judged surface as JSON, a request to a line, without building the text in memory.
func (s *Surface) Write(w io.Writer) error {
	e := &encoder{out: bufio.NewWriterSize(w, 1<<16), quoted: map[unique.Handle[kind]][]byte{}}
	e.text(`{"schema":"` + Schema + "\",\n")
	for _, key := range slices.Sorted(maps.Keys(s.provenance)) {
		e.text(encode(e, key) + ":" + encode(e, s.provenance[key]) + ",\n")
	}
	e.text(`"contract":` + encode(e, s.Contract) + ",\n" + `"rankings":` + encode(e, s.rankings()) + ",\n")
	e.text(`"best":` + encode(e, s.best()) + ",\n" + `"config_results":[`)
	for i, own := range s.entries {
		e.item(i)
		e.open(encode(e, entry{Config: own.Config, Error: own.Error, NeverStarted: own.NeverStarted}), "loads")
		for j, l := range own.Loads {
			e.item(j)
			e.load(own.Config, *l)
		}
		e.text("]}")
	}
	e.text("]}\n")
	return cmp.Or(e.err, e.out.Flush())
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
	best := map[string]result.Best{}
	for limit, own := range s.Ranking.Best {
		best[limit.Key()] = own
	}
	return best
}

// encoder keeps its first error for the end, as its writer does.
type encoder struct {
	out    *bufio.Writer
	err    error
	line   []byte
	quoted map[unique.Handle[kind]][]byte
}

func encode[T any](e *encoder, value T) string {
	data, err := json.Marshal(value)
	e.err = cmp.Or(e.err, err)
	return string(bytes.ToValidUTF8(data, []byte("\uFFFD")))
}

func (e *encoder) text(s string) { _, _ = e.out.WriteString(s) }

// item starts the line of a list's element.
func (e *encoder) item(index int) {
	if index > 0 {
		e.text(",")
	}
	e.text("\n")
}

// open writes an object and leaves it open, inside a further key's list.
func (e *encoder) open(object, key string) {
	e.text(strings.TrimSuffix(object, "}") + `,"` + key + `":[`)
}

func (e *encoder) load(c config, l load) {
	requests := l.Requests
	l.Requests = nil
	e.open(encode(e, struct {
		Config config `json:"config"`
		load
	}{c, l}), "requests")
	for i := range requests {
		e.item(i)
		e.line = requests[i].appendJSON(e.line[:0], e.quoted)
		_, _ = e.out.Write(e.line)
	}
	e.text("]}")
}
