package gate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A track is one benchmark under one model, workload and endpoint, over the runs that sent it the same requests.
type track struct {
	name        string
	settings    []settings // of the first trial with each wording of the workload, which differ by rounding alone
	sent, setup conditions // the latest that any run recorded
	runs        []int
	visits      []*visit // of each of those runs
	units       []string
	doubt       string // why its last run may not pass, however fast it is; or ""
}

// A visit is the trials of one track in one run.
type visit struct {
	trials
	run    int
	sizes  []size
	unlike *gap // why they cannot be compared with the earlier ones, if so
}

func (t *track) last() int { return t.runs[len(t.runs)-1] }

// difference words why a trial does not belong to t, or is "" if it does.
func (t *track) difference(set settings, sent conditions) string {
	if !slices.ContainsFunc(t.settings, func(own settings) bool { return set.difference(own) == "" }) {
		return set.difference(t.settings[0])
	}
	return strings.Join(sent.differences(t.sent), "; ")
}

// A timeline is the runs of a history, sorted into tracks.
type timeline struct {
	runs   []result.TrendRun
	files  []benchfile.File
	owners []int // the run of each file
	tracks []*track
	notes  []string
	gap    string // why the last run is not whole, if so
	doubt  string // why it may not pass although it is, if so
}

func newTimeline(h history.History) (*timeline, error) {
	t := &timeline{notes: slices.Clone(h.Notes)}
	for _, run := range h.Runs {
		if err := t.addRun(run); err != nil {
			return nil, err
		}
	}
	if len(t.runs) == 0 {
		return nil, errors.New("there are no runs to follow")
	}
	for i, f := range t.files {
		if f.OutdatedBeside(t.files) {
			t.files[i] = f.WithoutTPOT()
			t.notes = append(t.notes, fmt.Sprintf("Left out, with what depends on it: %s has %v", f.Source, ErrOldFormula))
		}
	}
	namesakes, nameOf := map[string][]*track{}, namer(t.files) // the one that was last added to comes first
	follow := t.followRenames()
	for i, f := range t.files {
		run, procs := t.owners[i], procsSuffix(f)
		for _, r := range f.Results {
			name, set, sent := follow(strings.TrimSuffix(nameOf(f, r), procs)), settingsOf(f, r), recorded(benchfile.Sent, f, r)
			tracks := namesakes[name]
			k := slices.IndexFunc(tracks, func(other *track) bool { return other.difference(set, sent) == "" })
			if k < 0 {
				fresh := &track{name: name, sent: conditions{}, setup: conditions{}}
				k, tracks, t.tracks = len(tracks), append(tracks, fresh), append(t.tracks, fresh)
			}
			own := tracks[k]
			namesakes[name] = slices.Insert(slices.Delete(tracks, k, k+1), 0, own)
			maps.Copy(own.sent, sent)
			if len(own.runs) == 0 || own.last() != run {
				t.begin(own, run, recorded(benchfile.Setup, f, r))
			}
			own.add(r, set)
		}
	}
	for _, track := range t.tracks {
		t.checkLengths(track)
	}
	return t, nil
}

// begin adds a run to a track. Another setup is named, but is no new track: its effect is what a trend is to show.
func (t *timeline) begin(of *track, run int, setup conditions) {
	for _, difference := range setup.differences(of.setup) {
		t.notes = plain.AppendNew(t.notes, plain.Line(fmt.Sprintf("%s differs from the run before it in %s", t.runs[run].Name, difference)))
	}
	maps.Copy(of.setup, setup)
	of.runs, of.visits = append(of.runs, run), append(of.visits, &visit{run: run})
}

// add adds a trial to the last run.
func (t *track) add(r benchfile.Result, set settings) {
	if !slices.ContainsFunc(t.settings, func(own settings) bool { return own.workload == set.workload }) {
		t.settings = append(t.settings, set)
	}
	last := t.visits[len(t.visits)-1]
	r.Start = 0 // a run is one sample, however often it started its server
	last.add(r)
	last.sizes, t.units = append(last.sizes, set.size), plain.AppendNew(t.units, last.units...)
}

// addRun leaves out, with a note, what did not finish or is a copy. Figures that are no measurements are bad input.
func (t *timeline) addRun(run history.Run) error {
	gap, copies := "", 0
	for _, part := range run.Parts {
		if why := unusable(part); why != "" {
			gap, t.notes = why, append(t.notes, "Left out: "+why)
			continue
		}
		if err := check(part.File, part.Source); err != nil {
			return err
		}
		if original := t.original(run, part.File); original != "" {
			copies, t.notes = copies+1, append(t.notes, fmt.Sprintf("Counted once: %s holds the same trials as %s", part.Source, original))
			continue
		}
		t.files, t.owners = append(t.files, part.File), append(t.owners, len(t.runs))
	}
	if copies < len(run.Parts) {
		version := run.Said(benchfile.KeyRuntime)
		for _, key := range []string{"version", "commit"} {
			if version == nil {
				version = run.Said(key)
			}
		}
		t.gap, t.runs = gap, append(t.runs, result.TrendRun{Name: run.Name, Date: run.Date, Version: strings.Join(version, ", ")})
	}
	return nil
}

// unusable says why a part has no figures to go by, or returns "".
func unusable(part history.Part) string {
	if part.Lost != "" {
		return part.Source + ": " + part.Lost
	}
	// Without the figures, the gate's check can only object to the status, or to there being no results.
	bare := benchfile.File{Comments: part.Comments, Results: make([]benchfile.Result, min(1, len(part.Results)))}
	if err := check(bare, part.Source); err != nil {
		return err.Error()
	}
	return ""
}

// original returns the source of which f is a copy, or "". Files without noise may be equal by right, unless their dates are too.
func (t *timeline) original(run history.Run, f benchfile.File) string {
	for i, earlier := range t.files {
		sameDate := !run.Date.IsZero() && t.owners[i] < len(t.runs) && run.Date.Equal(t.runs[t.owners[i]].Date)
		if slices.EqualFunc(earlier.Results, f.Results, sameResult) && (sameDate || run.Date.IsZero() && varies(f)) {
			return earlier.Source
		}
	}
	return ""
}

// neighbour returns the track of the same name that t took over from (-1), or that took over from t (+1), or nil.
func (t *timeline) neighbour(of *track, side int) (found *track) {
	for _, other := range t.tracks {
		if other.name == of.name && (side < 0 && other.last() < of.runs[0] || side > 0 && other.runs[0] > of.last()) {
			found = other
		}
	}
	return found
}

// label tells a track from the others of its name.
func (t *timeline) label(of *track) string {
	same := slices.DeleteFunc(slices.Clone(t.tracks), func(other *track) bool { return other.name != of.name })
	if len(same) == 1 {
		return of.name
	}
	return fmt.Sprintf("%s (setup %d)", of.name, slices.Index(same, of)+1)
}

// missedBy counts the runs after the given one that measured any benchmark of it again.
// Runs of other suites in between say nothing about what that run measured.
func (t *timeline) missedBy(run int) int {
	later := map[int]bool{}
	for _, track := range t.tracks {
		if i, has := slices.BinarySearch(track.runs, run); has {
			for _, r := range track.runs[i+1:] {
				later[r] = true
			}
		}
	}
	return len(later)
}
