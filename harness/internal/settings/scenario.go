package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// scenarioReader turns the entries of a scenario file into phases.
type scenarioReader struct {
	document
	settings Settings
	soak     time.Duration // replaces the length of a soak, unless it is 0
}

// readScenario fills in s.Phases from the file or the preset that a names, and returns the variables that it uses.
func (s *Settings) readScenario(f *faults, a assignment, env environment, soak time.Duration) []use {
	d, root := openDocument(f, a, fixtures.Files("scenarios"))
	if root == nil {
		return nil
	}
	before := len(f.all)
	d.imports.pieces = map[*yaml.Node][]piece{}
	uses := d.importAll(root, "", env)
	if len(f.all) == before { // whatever uses a missing value would be reported too
		s.Scenario, s.Phases = cmp.Or(d.path, d.name), scenarioReader{d, *s, soak}.phases(root)
	}
	return uses
}

// ExampleScenario returns the phases that are made for the built-in simulator.
func (s Settings) ExampleScenario() ([]Phase, error) {
	f := &faults{}
	s.readScenario(f, assignment{text: "example"}, nil, 0)
	return s.Phases, f.err(nil)
}

func (r scenarioReader) phases(root *yaml.Node) (phases []Phase) {
	var fields map[string]*yaml.Node
	if root.Kind == yaml.MappingNode {
		fields = r.fields(root, "a scenario", "version", "phases")
	}
	r.checkVersion(fields["version"])
	list := fields["phases"]
	if list == nil || list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		r.failf(cmp.Or(list, root), "a scenario needs a list under the key phases "+
			"(for example phases: [{name: steady, rate: 10, duration: 1m}])")
		return nil
	}
	for _, n := range list.Content[:min(len(list.Content), MostPhases+1)] {
		before := len(r.all)
		p := r.phase(n)
		if err := p.Check(phases); err != nil && len(r.all) == before {
			r.addf("%w", p.Fault(len(phases), err))
		}
		phases = append(phases, p)
	}
	if !slices.ContainsFunc(phases, Phase.canFail) {
		r.failf(list, "every phase is optional and has no limit, so the scenario would pass whatever the server did: "+
			"require the SLO in one, or give one max_outage or max_cut")
	}
	return phases
}

func (r scenarioReader) phase(n *yaml.Node) Phase {
	fields := r.fields(n, "a phase", "name", "rate", "ramp", "duration", "optional", "cancel", "run", "server",
		"max_outage", "max_cut", "recover_within", "soak", "pass_rate", "slo")
	for _, pair := range [][2]string{{"rate", "ramp"}, {"run", "server"}} {
		if fields[pair[0]] != nil && fields[pair[1]] != nil {
			r.failf(fields[pair[1]], "a phase has either %s or %s: keep one, or make two phases", pair[0], pair[1])
		}
	}
	p := Phase{Place: r.place(n), SLO: r.limits(fields)}
	read := func(key, example string, set func(text string) error) { r.value(fields[key], key, example, set) }
	read("name", "steady", into(&p.Name, func(text string) (string, error) { return text, nil }))
	read("rate", "2.5, or 3x for three times SLOBENCH_MIN_RATE", into(&p.Rate, r.parseRate))
	p.FinalRate = p.Rate
	if ramp := fields["ramp"]; ramp != nil && len(items(ramp)) != 2 {
		r.failf(ramp, "ramp must be a list of two rates, the first and the last (for example ramp: [5, 20])")
	} else if ramp != nil {
		r.value(ramp.Content[0], "ramp", "[5, 20]", into(&p.Rate, r.parseRate))
		r.value(ramp.Content[1], "ramp", "[5, 20]", into(&p.FinalRate, r.parseRate))
	}
	read("duration", "90s, or startup+90s", afterStartup(&p.Duration, &p.DurationAfterStartup))
	read("recover_within", "15s, or startup+15s", afterStartup(&p.RecoverWithin, &p.RecoveryAfterStartup))
	read("max_outage", "2s", into(&p.MaxOutage, parseSpan))
	read("max_cut", "0", func(text string) error {
		p.MaxCut = new(int)
		return into(p.MaxCut, parseWhole[int])(text)
	})
	read("cancel", "50%", into(&p.Cancel, parseShare))
	read("optional", "true", into(&p.Optional, parseBool))
	read("soak", "true", into(&p.Soak, parseBool))
	read("server", "restart", into(&p.Action, OnServer))
	if run := fields["run"]; run != nil {
		p.Action = r.command(run)
	}
	if p.Soak {
		p.Duration = cmp.Or(r.soak, p.Duration)
	}
	return p
}

// value hands the text of n, if there is one, to set.
func (d document) value(n *yaml.Node, key, example string, set func(text string) error) {
	if n == nil {
		return
	}
	before := len(d.all)
	if err := set(strings.TrimSpace(d.scalar(n, key))); err != nil && len(d.all) == before {
		d.failf(n, "%s: %v (for example %[1]s: %[3]s)", key, err, example)
	}
}

func into[T any](target *T, parser func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*target, err = parser(text)
		return err
	}
}

// limits returns the run's SLO with a phase's own limits, which hold for every class. A class keeps a pass rate of its own.
func (r scenarioReader) limits(fields map[string]*yaml.Node) slo.SLO {
	texts, all := r.sloTexts(fields, "a phase's slo"), r.settings.SLO
	own := parseSLO(r.faults, texts)
	all.PassRate = cmp.Or(own.PassRate, all.PassRate)
	if len(own.Tiers) > 0 {
		r.addf("%s must be one duration: only the run as a whole can have several TPOT limits", texts["TPOT_SLO"])
	}
	for m := range slo.Count {
		if texts.has(limitVariable(m).name()) {
			all = all.Impose(m, own.Limits[m])
		}
	}
	return all
}

func (r scenarioReader) command(n *yaml.Node) Action {
	a := Action{Dir: r.dir}
	if n.Kind == yaml.SequenceNode {
		a.Command = r.arguments(n, nil)
	}
	if len(a.Command) == 0 || a.Command[0] == "" {
		r.failf(n, "run must be a list of arguments, since no shell splits it (for example run: [kubectl, rollout, restart, deploy/llm])")
	}
	a.Shown = Launch{Command: a.Command}.String()
	return a
}

// launches returns everything that the run starts: servers, and the commands of phases.
func (s Settings) launches() (all []*Launch) {
	all = plain.Each(s.Configs, func(c Config) *Launch { return c.Launch })
	for _, p := range s.Phases {
		if p.Action.Command != nil {
			all = append(all, &Launch{Command: p.Action.Command})
		}
	}
	return slices.DeleteFunc(all, func(l *Launch) bool { return l == nil })
}

// parseRate reads requests a second, or a multiple of the required rate.
func (r scenarioReader) parseRate(text string) (float64, error) {
	number, multiple := strings.CutSuffix(strings.ToLower(text), "x")
	rate, err := parseNumber(strings.TrimSpace(number))
	if multiple {
		rate *= r.settings.MinRate
	}
	return rate, err
}

// parseSpan refuses 0, which would read as no limit.
func parseSpan(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d <= 0 {
		err = errors.New("must be above 0")
	}
	return d, err
}

// afterStartup reads a duration that may be counted from the time which the server takes to start.
func afterStartup(d *time.Duration, after *bool) func(string) error {
	return func(text string) error {
		text, *after = strings.CutPrefix(strings.ReplaceAll(text, " ", ""), "startup+")
		return into(d, parseSpan)(text)
	}
}

func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	if percent {
		number = strings.TrimSpace(number) + "e-2" // exact, where dividing by 100 would round
	}
	share, err := parseNumber(number)
	if err != nil || share > 1 && !percent {
		return 0, fmt.Errorf("%.40q is neither a share from 0 to 1 nor a percentage with its %% sign", text)
	}
	return share, nil
}
