package settings

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caarlos0/env/v11"
	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/simconfig"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// Load reads the settings from environ, which is in the form of [os.Environ],
// and from the plan that it names. Relative paths start at dir; those inside a
// plan, at the plan's folder. The error has a line for each fault, and no secret.
// A fallbackPlan names an embedded plan that applies if neither a URL nor a plan is set.
// A test's own configs replace SLOBENCH_URL and the built-in simulator.
//
// Callers that will send requests also call [Settings.CheckLive].
func Load(environ []string, dir, fallbackPlan string, own ...Config) (Settings, error) {
	return Precedent(nil).Load(environ, dir, fallbackPlan, own...)
}

// Load is [Load] with the settings that [Settings.Follow] takes from a stored run.
func (taken Precedent) Load(environ []string, dir, fallbackPlan string, own ...Config) (Settings, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Settings{}, fmt.Errorf("finding the working directory: %w", err)
	}
	f, env := &faults{}, environment(env.ToMap(environ))
	given := env.layer(variables(), prefix, dir)
	if url, set := env[prefix+"URL"]; set && strings.TrimSpace(url) == "" {
		f.addf("SLOBENCH_URL is set but empty: name the server (for example SLOBENCH_URL=http://localhost:8000), " +
			"or unset it to measure the built-in simulator")
	}

	p := plan{settings: layer{}}
	if given.has("PLAN") {
		p = readPlan(f, given["PLAN"], env)
	} else if fallbackPlan != "" && !given.has("URL") && own == nil {
		p = readPlan(f, assignment{text: fallbackPlan, key: prefix + "PLAN", dir: dir}, env)
		if given.has("RATES") || given.has("MIN_RATE") { // nobody chose the fallback's other half
			delete(p.settings, "RATES")
			delete(p.settings, "MIN_RATE")
		}
	}
	p.yieldTo(given)
	ownWorkload := given.has("WORKLOAD") || given.has("PLAN") && (p.workload != nil || p.settings.has("WORKLOAD"))
	followed, overClasses := taken.layers(dir)
	p.settings = overlay(p.settings, followed)
	if followed.has("WORKLOAD") { // in place of the example plan's
		p.workload = nil
	}

	s := parse[Settings](f, p.settings, given)
	all := overlay(p.settings, given)
	s.Plan, s.Given, s.legacy = p.name, givenOf(given, all), env.layer(variablesOf[legacyVariables](), "", dir)
	s.Given.Servers, s.Given.Configs = own != nil, p.configs != nil || own != nil && own[0].Name != ""
	s.Given.follow(taken)
	s.ownWorkload = ownWorkload
	s.Shard = readShard(f, env, given)
	s.settleLoads()
	s.readPrompt(f, all)
	s.checkCombinations(f, all)
	keyNames := s.settleConfigs(f, p, env, own)
	classes, uses := classTexts(f, p, given, env)
	s.Workload, s.SLO = readWorkload(f, classes, p, overlay(overClasses, given), s.NonGenerativeAPI())
	s.Given.Requirement = s.findsRequirement(classes)
	s.checkBaseline(f, all)
	s.checkShards(f)
	s.checkFleet(f)
	s.checkTenants(f, all)
	uses = append(uses, p.doc.imports.uses...)
	if all.has("SCENARIO") { // a plan's duration is meant for its other loads
		soak := lo.Ternary(overlay(overClasses, given).has("DURATION"), s.Duration, 0)
		uses = append(uses, s.readScenario(f, all["SCENARIO"], env, soak)...)
	}
	s.launchSecrets = launchSecrets(s.launches(), env)
	env.checkNames(f, append(keyNames, plain.Each(uses, func(u use) string { return u.variable })...))
	if err := s.hideImports(uses); err != nil {
		return Settings{}, err
	}
	if err := f.err(s.Secrets()); err != nil {
		return Settings{}, err
	}
	return s, nil
}

// environment maps the names of all variables to their values.
type environment map[string]string

// layer returns what env assigns to the variables. An empty one is unset, which is how CI systems pass an input that was left out.
func (env environment) layer(variables []variable, prefix, dir string) layer {
	l := layer{}
	for _, v := range variables {
		if text := v.trim(env[prefix+v.name()]); text != "" {
			l[v.name()] = assignment{text: text, key: prefix + v.name(), dir: dir}
		}
	}
	return l
}

// checkNames reports each SLOBENCH_ variable that is neither a setting nor in alsoKnown.
func (env environment) checkNames(f *faults, alsoKnown []string) {
	known := plain.Each(variables(), variable.name)
	for _, full := range sortedKeys(env) {
		name, ours := strings.CutPrefix(full, prefix)
		if ours && env[full] != "" && !slices.Contains(known, name) && !slices.Contains(alsoKnown, full) {
			f.addf("%s is not a setting: %s", full, suggest(name, known, prefix+"%s", "unset it, or look up the settings in docs/settings.md"))
		}
	}
}

func givenOf(fromEnvironment, all layer) Given {
	g := Given{Names: sortedKeys(all), Variables: map[string]string{}}
	for _, v := range variables() {
		if a, ok := fromEnvironment[v.name()]; ok {
			g.Variables[a.key] = v.public(a.text)
		}
	}
	return g
}

func (s *Settings) settleLoads() {
	switch {
	case s.MinRate == 0:
		s.MinRate = slices.Min(s.Rates)
	case !s.IsSet("RATES"):
		s.Rates = ladderAround(s.MinRate, s.Rates)
	}
	s.Rates = slices.Compact(slices.Sorted(slices.Values(append(s.Rates, s.MinRate))))
	s.Concurrency = slices.Compact(slices.Sorted(slices.Values(s.Concurrency)))
	s.settleRange("TRIALS", &s.Trials, &s.MaxTrials)
	s.settleRange("STARTS", &s.Starts, &s.MaxStarts)
}

// settleRange lets a count or its limit, whichever the user did not set, give way to the other.
func (s *Settings) settleRange(name string, least, most *int) {
	switch {
	case !s.IsSet("MAX_" + name):
		*most = max(*most, *least)
	case !s.IsSet(name):
		*least = min(*least, *most)
	}
}

// ladderAround moves a doubling ladder so that rate is its middle step. It adds
// no step below the ladder's own lowest, since slow loads take the longest.
func ladderAround(rate float64, ladder []float64) []float64 {
	below := len(ladder) / 2
	for below > 0 && math.Ldexp(rate, -below) < ladder[0] {
		below--
	}
	return lo.Times(len(ladder), func(i int) float64 { return math.Ldexp(rate, i-below) })
}

func (s *Settings) readPrompt(f *faults, all layer) {
	if !utf8.ValidString(s.Prompt) {
		f.addf("%s is not UTF-8 text: convert it with iconv", all["PROMPT"])
	}
	if s.PromptFile == "" {
		return
	}
	text, err := textfile.ReadAll(s.PromptFile, textfile.Prompt)
	s.Prompt, err = string(text), cmp.Or(err, textfile.Check(s.PromptFile, 1, text))
	if err != nil {
		f.addf("%s: %w", all["PROMPT_FILE"], err)
	} else if strings.TrimSpace(s.Prompt) == "" {
		f.addf("%s: %s is empty", all["PROMPT_FILE"], s.PromptFile)
	}
}

func (s *Settings) checkCombinations(f *faults, all layer) {
	for _, pair := range [][2]string{{"PROMPT", "PROMPT_FILE"}, {"BASELINE", "BASELINE_URL"}} {
		if all.has(pair[0]) && all.has(pair[1]) {
			f.addf("%s and %s are both set: keep one", all[pair[0]], all[pair[1]])
		}
	}
	const below = "%s is %d, below the %d %s that are asked for: raise it, or lower %s"
	if s.MaxTrials < s.Trials {
		f.addf(below, all["MAX_TRIALS"], s.MaxTrials, s.Trials, "trials", "SLOBENCH_TRIALS")
	}
	if s.MaxStarts < s.Starts {
		f.addf(below, all["MAX_STARTS"], s.MaxStarts, s.Starts, "starts", "SLOBENCH_STARTS")
	}
	if s.TraceTo != 0 && s.TraceTo <= s.TraceFrom {
		f.addf("%s is %v, which is not after %s, %v", all["TRACE_TO"], s.TraceTo, all["TRACE_FROM"], s.TraceFrom)
	}
	if s.Resume && !all.has("OUT") {
		f.addf("SLOBENCH_RESUME needs the directory of the run to continue (for example SLOBENCH_OUT=results/nightly)")
	}
}

// settleConfigs fills in s.Configs, and returns the variables that the plan names as holding keys.
func (s *Settings) settleConfigs(f *faults, p plan, env environment, own []Config) (keyNames []string) {
	switch {
	case own != nil && p.configs != nil:
		f.addf("the test names its own servers, and the plan %s has configs too: use a plan without configs", p.name)
	case own != nil:
		s.Configs = s.ownConfigs(f, own)
	case p.configs == nil:
		s.Configs = []Config{s.defaultConfig()}
	case s.IsSet("URL"):
		f.addf("SLOBENCH_URL is set, but the plan %s has configs of its own: unset one, or use a plan without configs", p.name)
		fallthrough
	default:
		s.Configs, keyNames = readConfigs(p, *s, env)
	}
	return keyNames
}

// checkBaseline refuses a config that is marked as the baseline, unless it is the only baseline and has a config to be compared with.
func (s Settings) checkBaseline(f *faults, all layer) {
	base := s.BaselineConfig()
	if base == nil {
		return
	}
	if others := len(s.Candidates()); others != 1 || len(s.Configs) != 2 {
		f.addf("a plan with a baseline must have exactly one other config, but %d of %d configs are marked as the baseline",
			len(s.Configs)-others, len(s.Configs))
	}
	if base.Required {
		f.addf("the config %s is the baseline, so it is not checked against the SLO and cannot be required: "+
			"mark the other one as required", base.Name)
	}
	for _, name := range []string{"BASELINE", "BASELINE_URL"} {
		if all.has(name) {
			f.addf("%s is set, and the config %s is marked as the baseline too: keep one", all[name], base.Name)
		}
	}
}

func (s Settings) defaultConfig() Config {
	c := Config{Name: "default", GPUs: s.GPUs, Model: s.Model, URL: s.URL, Replicas: s.Replicas, APIKey: s.APIKey}
	if s.URL == "" {
		c.Sim, c.APIKey = &simconfig.Config{}, ""
	}
	return c
}
