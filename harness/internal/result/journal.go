package result

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// JournalFile holds what has happened in a run since run.json was last written. A run that has ended has none.
const JournalFile = "journal.jsonl"

const journalSchema = "slobench-journal-v1"

// An entry is one line of the journal: what has changed since the line before.
type entry struct {
	Schema string `json:"schema"`
	// Follows is the Updated of the run.json that it adds to. A kill can leave a journal beside a later one.
	Follows time.Time `json:"follows"`
	Updated time.Time `json:"updated"`

	// These take the place of the run's.
	Simulated  bool             `json:"simulated"`
	Events     []Finding        `json:"events,omitempty"`
	Notes      []string         `json:"notes,omitempty"`
	Assertions []string         `json:"failed_assertions,omitempty"`
	Unsent     *workload.Unsent `json:"unsent_trace_rows,omitempty"`
	Peak       *workload.Peak   `json:"trace_peak,omitempty"`
	Gate       *Gate            `json:"gate,omitempty"` // if it has changed

	// Each of these is new, or takes the place of the one with its name or key. A config's Ready holds only its new starts.
	Configs []*Config `json:"configs,omitempty"`
	Loads   []*Load   `json:"loads,omitempty"`

	// These are added to the run's.
	Problems []Problem  `json:"problems,omitempty"` // only before revision 2
	Capacity []Capacity `json:"capacity,omitempty"`
}

// A mark is how much of a run the directory holds.
type mark struct {
	updated         time.Time
	loads, capacity int
	configs         []Config
	gate            *Gate
}

func markOf(run *Run) *mark {
	m := &mark{updated: run.Updated, loads: len(run.Loads), capacity: len(run.Capacity), gate: run.Gate}
	for _, c := range run.Configs {
		m.configs = append(m.configs, *c)
	}
	return m
}

// since returns what has been added to run after m.
func (m *mark) since(run *Run) entry {
	e := entry{
		Schema: journalSchema, Updated: run.Updated,
		Simulated: run.Simulated, Events: run.Events, Notes: run.Notes, Assertions: run.Assertions, Unsent: run.Unsent,
		Peak: run.Peak, Loads: run.Loads[m.loads:], Capacity: run.Capacity[m.capacity:],
	}
	if run.Gate != m.gate {
		e.Gate = run.Gate
	}
	for i, c := range run.Configs {
		now, was := *c, Config{}
		if i < len(m.configs) {
			was = m.configs[i]
		}
		now.Ready, was.Ready = now.Ready[len(was.Ready):], nil
		if len(now.Ready) == 0 {
			now.Ready = nil
		}
		if !reflect.DeepEqual(now, was) {
			e.Configs = append(e.Configs, &now)
		}
	}
	return e
}

// Due reports whether run should be saved whole, and not with [Dir.Append].
//
// That takes time for each of its loads. So it waits until an eighth of them are new, or until so much time has
// passed that the cost is lost in it. Either way, all the saves of a run together cost in proportion to its work.
func (d *Dir) Due(run *Run) bool {
	const share, timePerLoad = 8, 100 * time.Millisecond
	loads := len(run.Loads)
	return d.kept == nil || loads-d.whole.loads >= loads/share || run.Updated.Sub(d.whole.updated) >= time.Duration(loads)*timePerLoad
}

// Append adds to the journal what has changed in a run that is not [Dir.Due]. Since it was last saved or appended,
// its lists may only have grown, and amended must name each load that has changed.
func (d *Dir) Append(run *Run, amended []*Load) (err error) {
	e := d.kept.since(run)
	e.Follows, e.Loads = d.whole.updated, slices.Compact(slices.Concat(e.Loads, amended))
	d.kept = nil // nothing may follow a line that was written in part
	if d.journal == nil {
		d.journal, err = os.Create(filepath.Join(d.Path, JournalFile))
		if err != nil {
			return err
		}
	}
	if err := d.requests.Sync(); err != nil {
		return err
	}
	enc := json.NewEncoder(d.journal)
	enc.SetEscapeHTML(false)
	if err := errors.Join(enc.Encode(e), d.journal.Sync()); err != nil {
		return err
	}
	d.kept = markOf(run)
	return nil
}

// readJournal returns the entries in a directory's journal, if it has one.
func readJournal(dir string) (entries []entry, _ error) {
	path := filepath.Join(dir, JournalFile)
	for line, err := range lines(path, 0) {
		if !complete(line) && err == nil {
			break
		}
		var e entry
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		if e.Schema != journalSchema && (err == nil || e.Schema != "") {
			err = fmt.Errorf("the schema is %q, and this slobench reads %q: upgrade slobench", e.Schema, journalSchema)
		} else if err == nil && (slices.Contains(e.Loads, nil) || slices.Contains(e.Configs, nil)) {
			err = errors.New("a load or a config is null")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(entries)+1, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// replay adds to r the entries that follow it.
func (r *Run) replay(entries []entry) {
	if len(entries) == 0 || !entries[0].Follows.Equal(r.Updated) {
		return
	}
	places := make(map[Key]int, len(r.Loads))
	for i, l := range r.Loads {
		places[l.Key()] = i
	}
	for _, e := range entries {
		r.Updated, r.Simulated, r.Unsent, r.Peak = e.Updated, e.Simulated, e.Unsent, e.Peak
		r.Events, r.Notes, r.Assertions = e.Events, e.Notes, e.Assertions
		r.Problems, r.Capacity = append(r.Problems, e.Problems...), append(r.Capacity, e.Capacity...)
		if e.Gate != nil {
			r.Gate = e.Gate
		}
		for _, c := range e.Configs {
			if was := r.Config(c.Name); was != nil {
				c.Ready = append(was.Ready, c.Ready...)
				*was = *c
			} else {
				r.Configs = append(r.Configs, c)
			}
		}
		for _, l := range e.Loads {
			if i, ok := places[l.Key()]; ok {
				r.Loads[i] = l
			} else {
				places[l.Key()], r.Loads = len(r.Loads), append(r.Loads, l)
			}
		}
	}
}
