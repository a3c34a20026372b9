package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A timeline is the runs of a history, sorted into tracks.
type timeline struct {
	runs   []result.TrendRun
	files  []benchfile.File
	owners []int // the run of each file
	tracks []*track
	notes  []string
	gap    string         // why the last run is not whole, if so
	doubt  result.Finding // why it may not pass although it is, if so
}

func (t *timeline) note(format string, args ...any) {
	t.notes = plain.AppendNew(t.notes, plain.Line(fmt.Sprintf(format, args...)))
}

func newTimeline(h history.History) (*timeline, error) {
	t := &timeline{notes: slices.Clone(h.Notes)}
	for _, run := range h.Runs {
		if err := t.addRun(run); err != nil {
			return nil, err
		}
	}
	if len(t.runs) == 0 {
		return nil, refuse(ErrUnusable, "there are no runs to follow")
	}
	for i, f := range t.files {
		if f.OutdatedBeside(t.files) {
			t.files[i] = f.WithoutTPOT()
			t.note("Left out, with what depends on it: %s has %v", f.Source, ErrOldFormula)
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

// addRun leaves out, with a note, what did not finish or is a copy. Figures that are no measurements are bad input.
func (t *timeline) addRun(run history.Run) error {
	gap, copies := "", 0
	for _, part := range run.Parts {
		if why := unusable(part); why != "" {
			gap = why
			t.note("Left out: %s", why)
			continue
		}
		if err := check(part.File, part.Source); err != nil {
			return err
		}
		if original := t.original(run, part.File); original != "" {
			copies++
			t.note("Counted once: %s holds the same trials as %s", part.Source, original)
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

// A configChange is a config, and the first of some runs in a row that measured it.
type configChange struct {
	config string
	run    int
}

// followRenames returns what takes the config out of a name, in each suite whose only config has changed its name for good.
// A config is often named after its version, and a new version is what a trend is to follow.
func (t *timeline) followRenames() func(name string) string {
	var suites []string
	changes, together, lastRun := map[string][]configChange{}, map[string]bool{}, map[string]int{}
	for i, f := range t.files {
		for _, r := range f.Results {
			suite, config, _ := benchfile.SplitConfig(r.Name)
			if own := changes[suite]; own == nil || own[len(own)-1].config != config {
				together[suite] = together[suite] || own != nil && lastRun[suite] == t.owners[i]
				suites, changes[suite] = plain.AppendNew(suites, suite), append(own, configChange{config, t.owners[i]})
			}
			lastRun[suite] = t.owners[i]
		}
	}
	renamed := map[string]bool{}
	for _, suite := range slices.DeleteFunc(suites, func(suite string) bool { return together[suite] || len(changes[suite]) == 1 }) {
		var configs, places []string
		for _, c := range changes[suite] {
			_, name, _ := strings.Cut(c.config, "=")
			configs, places = plain.AppendNew(configs, name), append(places, fmt.Sprintf("%q at %s", name, t.runs[c.run].Name))
		}
		note := "The configs of %s take turns, so each is a series of its own and none is held against another: it has %s"
		renamed[suite] = len(configs) == len(places)
		if renamed[suite] {
			note = "The config of %s changes its name, and its series go on: it becomes %s"
		}
		t.note(note, suite, plain.List(places[1:]))
	}
	return func(name string) string {
		if suite, _, rest := benchfile.SplitConfig(name); renamed[suite] {
			return suite + rest
		}
		return name
	}
}
