package e2e_test

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A storedFinding has the kind and the figures that tests assert on. Its Text is only compared with what other outputs show.
type storedFinding struct {
	Kind, Config, Load string
	Count, Of, Needed  int
	Name, Detail, Text string
}

// A storedMiss counts a load's requests that were over one limit.
type storedMiss struct {
	Count int
	Limit float64 `json:"limit_ms"`
}

type storedFailure struct {
	Kind, Example string
	Count         int
}

// A judgedLoad is what run.json holds about how a load fared, and under which limits.
type judgedLoad struct {
	Load, Workload string
	Summary        struct {
		Stalled  int
		Failures []storedFailure
		Misses   struct{ TTFT, TPOT, E2E, Stall storedMiss }
		Findings []storedFinding
		Notes    []string
	}
}

type judgedRun struct {
	Problems, Events []storedFinding
	Notes            []string
	Loads            []judgedLoad
}

func (j *job) judged(suite string) (run judgedRun) {
	j.t.Helper()
	require.NoError(j.t, json.Unmarshal([]byte(j.file(suite, "run.json")), &run))
	return run
}

// findings returns the problems of a run, its events, and the findings of each load.
func (j *job) findings(suite string) []storedFinding {
	j.t.Helper()
	run := j.judged(suite)
	all := slices.Concat(run.Problems, withTexts(run.Events, run.Notes))
	for _, l := range run.Loads {
		all = append(all, withTexts(l.Summary.Findings, l.Summary.Notes)...)
	}
	return all
}

// withTexts gives findings their sentences, if all of them are notes.
func withTexts(findings []storedFinding, notes []string) []storedFinding {
	if len(findings) == len(notes) {
		for i := range findings {
			findings[i].Text = notes[i]
		}
	}
	return findings
}

func (j *job) kinds(suite string) (kinds []string) {
	j.t.Helper()
	for _, f := range j.findings(suite) {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

// finding returns the first finding of a kind, which must be there.
func (j *job) finding(suite, kind string) storedFinding {
	j.t.Helper()
	all := j.findings(suite)
	i := slices.IndexFunc(all, func(f storedFinding) bool { return f.Kind == kind })
	require.GreaterOrEqual(j.t, i, 0, "no %s in %+v\n%s", kind, all, j.text())
	return all[i]
}

// told counts how often j printed a text, however it was wrapped.
func (j *job) told(text string) int {
	j.t.Helper()
	require.NotEmpty(j.t, text)
	unwrap := func(s string) string { return strings.Join(strings.Fields(strings.ReplaceAll(s, "\n#", "\n")), " ") }
	return strings.Count(unwrap(j.output.String()), unwrap(text))
}

// tells is [job.finding] for one that j must also have printed.
func (j *job) tells(suite, kind string) storedFinding {
	j.t.Helper()
	f := j.finding(suite, kind)
	assert.Positive(j.t, j.told(f.Text), "%q is not in\n%s", f.Text, j.text())
	return f
}

// tellsNoneMet asserts that j told of a load in which none of 4 requests met the SLO, and returns that load.
func (j *job) tellsNoneMet(suite, load string) judgedLoad {
	j.t.Helper()
	run := j.judged(suite)
	i := slices.IndexFunc(run.Problems, func(f storedFinding) bool { return f.Kind == "missed_slo" && f.Load == load })
	require.GreaterOrEqual(j.t, i, 0, j.text())
	f := run.Problems[i]
	assert.Equal(j.t, []int{0, 4, 4}, []int{f.Count, f.Of, f.Needed})
	assert.Positive(j.t, j.told(f.Text), "%q is not in\n%s", f.Text, j.text())
	return run.Loads[slices.IndexFunc(run.Loads, func(l judgedLoad) bool { return l.Load == load })]
}

// tellsFailures asserts that n requests of a run's last load failed, all in one way, and that j named it.
func (j *job) tellsFailures(suite, kind string, n int) storedFailure {
	j.t.Helper()
	loads := j.judged(suite).Loads
	require.NotEmpty(j.t, loads)
	failures := loads[len(loads)-1].Summary.Failures
	require.Len(j.t, failures, 1, j.text())
	assert.Equal(j.t, kind, failures[0].Kind)
	assert.Equal(j.t, n, failures[0].Count)
	assert.Positive(j.t, j.told(kind), j.text())
	return failures[0]
}

// answered returns the server that a run's first config turned out to be, and asserts that j named its model and route.
func (j *job) answered(suite string) struct{ Model, Route string } {
	j.t.Helper()
	var run struct {
		Configs []struct{ Server struct{ Model, Route string } }
	}
	require.NoError(j.t, json.Unmarshal([]byte(j.file(suite, "run.json")), &run))
	server := run.Configs[0].Server
	assert.Positive(j.t, j.told(server.Model), j.text())
	assert.Positive(j.t, j.told(server.Route), j.text())
	return server
}
