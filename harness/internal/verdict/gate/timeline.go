package gate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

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
	notes  []result.Finding
	last   result.Finding // what the last run fell short of by itself, or else why it is not whole, if so
	doubt  result.Finding // why it may not pass otherwise, if so
}

// note adds a finding of some kind on a run, with the subject and the figures of f.
func (t *timeline) note(kind result.Kind, run string, f result.Finding) {
	f.Kind, f.Run = kind, run
	t.notes = append(t.notes, f)
}

func newTimeline(h history.History) (*timeline, error) {
	t := &timeline{notes: slices.Clone(h.Findings)}
	for _, run := range h.Runs {
		if err := t.addRun(run); err != nil {
			return nil, err
		}
	}
	for i, f := range t.files {
		if f.OutdatedBeside(t.files) {
			t.files[i] = f.WithoutTPOT()
			t.note(result.OldFormula, f.Source, result.Finding{})
		}
	}
	namesakes, nameOf := map[string][]*track{}, namer(t.files) // the one that was last added to comes first
	follow := t.followRenames()
	for i, f := range t.files {
		run, procs := t.owners[i], procsSuffix(f)
		for _, r := range f.Results {
			name, set, sent := follow(strings.TrimSuffix(nameOf(f, r), procs)), settingsOf(f, r), recorded(benchfile.Sent, f, r)
			var slo string
			set.workload, slo = cutSLO(set.workload)
			tracks := namesakes[name]
			k := slices.IndexFunc(tracks, func(other *track) bool { return other.differences(set, sent) == nil })
			if k < 0 {
				fresh := &track{name: name, sent: conditions{}, setup: conditions{}}
				k, tracks, t.tracks = len(tracks), append(tracks, fresh), append(t.tracks, fresh)
			}
			own := tracks[k]
			namesakes[name] = slices.Insert(slices.Delete(tracks, k, k+1), 0, own)
			maps.Copy(own.sent, sent)
			t.addTrial(own, run, f, r, set, slo)
		}
	}
	for _, track := range t.tracks {
		t.checkLengths(track)
	}
	return t, nil
}

var endsInSLO = regexp.MustCompile(`^(.*); ([^;]* for [^;]*% of requests[^;]*)$`)

// cutSLO parts a stored workload into what was sent and the SLO, if it names one.
func cutSLO(workload string) (sent, slo string) {
	if parts := endsInSLO.FindStringSubmatch(workload); parts != nil {
		return parts[1], parts[2]
	}
	return workload, ""
}

// addRun leaves out, with a note, what did not finish or is a copy. Figures that are no measurements are bad input.
func (t *timeline) addRun(run history.Run) error {
	var gap result.Finding
	copies, comments := 0, lo.FlatMap(run.Parts, func(p history.Part, _ int) []benchfile.Pair { return p.Comments })
	for _, part := range run.Parts {
		if why := unusable(part.File); why.Kind != "" {
			why.Kind = cmp.Or(part.Lost, why.Kind)
			gap, t.notes = why, append(t.notes, why)
			continue
		}
		if err := check(part.File); err != nil {
			return err
		}
		if original := t.original(run, part.File); original != "" {
			copies++
			t.note(result.CopiedRun, part.Source, result.Finding{Name: original})
			continue
		}
		t.files, t.owners = append(t.files, part.File), append(t.owners, len(t.runs))
	}
	if copies < len(run.Parts) {
		version, _ := lo.CoalesceSlice(run.Said(benchfile.KeyRuntime), run.Said("version"), run.Said("commit"))
		t.last = cmp.Or(ownProblem(comments), gap)
		t.runs = append(t.runs, result.TrendRun{Name: run.Name, Date: run.Date, Version: strings.Join(version, ", ")})
	}
	return nil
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

// followRenames returns what takes the config out of a name, in each suite whose only config has changed its name for good.
// A config is often named after its version, and a new version is what a trend is to follow.
func (t *timeline) followRenames() func(name string) string {
	var suites []string
	changes, together, lastRun := map[string][]result.Finding{}, map[string]bool{}, map[string]int{}
	for i, f := range t.files {
		for _, r := range f.Results {
			suite, config, _ := benchfile.SplitConfig(r.Name)
			_, config, _ = strings.Cut(config, "=")
			if own := changes[suite]; own == nil || own[len(own)-1].Config != config {
				together[suite] = together[suite] || own != nil && lastRun[suite] == t.owners[i]
				suites = plain.AppendNew(suites, suite)
				changes[suite] = append(own, result.Finding{Name: suite, Config: config, Run: t.runs[t.owners[i]].Name})
			}
			lastRun[suite] = t.owners[i]
		}
	}
	renamed := map[string]bool{}
	for _, suite := range slices.DeleteFunc(suites, func(suite string) bool { return together[suite] || len(changes[suite]) == 1 }) {
		renamed[suite] = len(lo.UniqBy(changes[suite], func(c result.Finding) string { return c.Config })) == len(changes[suite])
		for _, c := range changes[suite][1:] {
			t.note(lo.Ternary(renamed[suite], result.ConfigRenamed, result.ConfigsTakeTurns), c.Run, c)
		}
	}
	return func(name string) string {
		if suite, _, rest := benchfile.SplitConfig(name); renamed[suite] {
			return suite + rest
		}
		return name
	}
}

// A track is one benchmark under one model, workload and endpoint, over the runs that sent it the same requests, whatever their SLO.
type track struct {
	name        string
	settings    []settings // of the first trial with each wording of the workload, which differ by rounding alone
	sent, setup conditions // the latest that any run recorded
	runs        []int
	samples     []*runSample // of each of those runs
	units       []string
	series      []*series      // of those that are gated
	doubt       result.Finding // why its last run may not pass, however fast it is, if so
}

// A runSample is the trials of one track in one run.
type runSample struct {
	trials
	run    int
	slo    string
	unlike *gap // why they cannot be compared with the earlier ones, if so
}

func (t *track) last() int { return t.runs[len(t.runs)-1] }

// differences returns why a trial does not belong to t, or nil if it does.
func (t *track) differences(set settings, sent conditions) []result.Finding {
	if !slices.ContainsFunc(t.settings, func(own settings) bool { return own.differences(set) == nil }) {
		return t.settings[0].differences(set)
	}
	return t.sent.differences(sent)
}

// sameButForModel reports whether a later track differs from t in nothing but its model.
func (t *track) sameButForModel(later *track) bool {
	set := later.settings[0]
	set.model = t.settings[0].model
	return t.differences(set, later.sent) == nil
}

// addTrial adds a trial to a track. Another setup is named, but is no new track: its effect is what a trend is to show.
func (t *timeline) addTrial(to *track, run int, f benchfile.File, r benchfile.Result, set settings, slo string) {
	if len(to.runs) == 0 || to.last() != run {
		setup := recorded(benchfile.Setup, f, r)
		if slo != "" {
			setup["SLO"] = []string{slo}
		}
		for _, difference := range to.setup.differences(setup) {
			t.note(result.SetupChanged, t.runs[run].Name, difference)
		}
		maps.Copy(to.setup, setup)
		to.runs, to.samples = append(to.runs, run), append(to.samples, &runSample{run: run, slo: slo})
	}
	if !slices.ContainsFunc(to.settings, func(own settings) bool { return own.workload == set.workload }) {
		to.settings = append(to.settings, set)
	}
	last := to.samples[len(to.samples)-1]
	r.Start = 0 // a run is one sample, however often it started its server
	last.add(r, set.size)
	to.units = plain.AppendNew(to.units, last.units...)
}

// namesakes returns the tracks of one name, the oldest first.
func (t *timeline) namesakes(name string) []*track {
	return lo.Filter(t.tracks, func(other *track, _ int) bool { return other.name == name })
}

// hasNeighbour reports whether a track took over from another of its name (-1), or another took over from it (+1).
func (t *timeline) hasNeighbour(of *track, side int) bool {
	return slices.ContainsFunc(t.namesakes(of.name), func(other *track) bool {
		return side < 0 && other.last() < of.runs[0] || side > 0 && other.runs[0] > of.last()
	})
}

// label tells a track from the others of its name.
func (t *timeline) label(of *track) string {
	same := t.namesakes(of.name)
	if len(same) == 1 {
		return of.name
	}
	return fmt.Sprintf("%s (setup %d)", of.name, slices.Index(same, of)+1)
}

// missedBy counts the runs after the given one that measured any benchmark of it again.
// Runs of other suites in between say nothing about what that run measured.
func (t *timeline) missedBy(run int) int {
	var later []int
	for _, track := range t.tracks {
		if i, has := slices.BinarySearch(track.runs, run); has {
			later = append(later, track.runs[i+1:]...)
		}
	}
	return len(lo.Uniq(later))
}

// overdue counts the runs since a track that takes turns with others, if they are more than any round of turns has had.
// If the last run is not whole, that is the finding.
func (t *timeline) overdue(of *track) int {
	round, since := 0, len(t.runs)-1-of.last()
	for i := 1; i < len(of.runs); i++ {
		round = max(round, of.runs[i]-of.runs[i-1])
	}
	if round <= 1 || since <= round || t.last.Kind != "" {
		return 0
	}
	return since
}

// noteTrack says where a benchmark came, went or was set up anew.
func (t *timeline) noteTrack(of *track) {
	about, start := result.Finding{Load: t.label(of)}, t.runs[of.runs[0]].Name
	if first := t.namesakes(of.name)[0]; first != of {
		for _, difference := range first.differences(of.settings[0], of.sent) {
			difference.Load = about.Load
			t.note(result.NewSetup, start, difference)
		}
	} else if of.runs[0] > t.owners[0] {
		t.note(result.FirstMeasured, start, about)
	}
	if !t.hasNeighbour(of, +1) && of.last() < t.owners[len(t.owners)-1] {
		t.note(result.LastMeasured, t.runs[of.last()].Name, about)
	}
	for _, run := range lo.Without(lo.Uniq(t.owners), of.runs...) {
		if of.runs[0] < run && run < of.last() {
			t.note(result.NotInRun, t.runs[run].Name, about)
		}
	}
}

// checkLengths sets aside the runs of a track that did other work than those before them, as the gate refuses such sides.
// They begin no series of their own, or a server that ends its replies early would pass five runs later.
func (t *timeline) checkLengths(of *track) {
	if !slices.ContainsFunc(of.samples, func(v *runSample) bool { return v.sizes[0].lengths != size{}.lengths }) {
		return
	}
	var alike []*runSample
	var pool []size
	for _, v := range of.samples {
		if c := v.failures(); c.failed > benchfile.LengthTolerance*c.requests { // so many move the lengths, and are the finding
			continue
		}
		v.unlike = firstGap(pool, v.sizes, gap.isClear)
		if v.unlike == nil {
			alike, pool = append(alike, v), append(pool, v.sizes...)
		}
	}
	from, g := lastingGap(alike, pool)
	for _, v := range alike[from:] {
		v.unlike = g
	}

	unlike := slices.DeleteFunc(slices.Clone(of.samples), func(v *runSample) bool { return v.unlike == nil })
	for _, v := range unlike { // with the lengths of the first
		t.notes = append(t.notes, unlike[0].unlike.finding(result.OtherLengths, t.label(of), t.runs[v.run].Name))
	}
	last := of.samples[len(of.samples)-1]
	earlier := lo.FlatMap(lo.Without(alike[:from], last), func(v *runSample, _ int) []size { return v.sizes })
	if g := firstGap(earlier, last.sizes, gap.doubtful); g != nil {
		of.doubt = g.finding(result.LastLengthsUnlike, t.label(of), t.runs[last.run].Label())
	}
	for i := len(of.samples) - 1; i >= 0 && of.samples[i].unlike != nil; i-- { // back to the first of those that end the track
		of.doubt = of.samples[i].unlike.finding(result.LengthsChanged, t.label(of), t.runs[of.samples[i].run].Label())
	}
}

// lastingGap finds a change of length that no single run shows, but those from some run on do together.
// It returns the run that parts them best, or the number of runs. pool is their sizes.
func lastingGap(samples []*runSample, pool []size) (from int, found *gap) {
	from = len(samples)
	before, best := 0, 0.0
	for i, v := range samples {
		if g := firstGap(pool[:before], pool[before:], gap.isClear); g != nil {
			if score := math.Abs(g.base-g.next) * math.Sqrt(float64(before*(len(pool)-before))); score > best {
				from, found, best = i, g, score
			}
		}
		before += len(v.sizes)
	}
	return from, found
}

// firstGap returns the first gap between earlier and later trials that counts, or nil.
func firstGap(earlier, later []size, counts func(gap) bool) *gap {
	if g, found := lo.Find(gapsBetween(earlier, later), counts); found {
		return &g
	}
	return nil
}
