package legacy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/internal/messagetest"
)

// A fixture is a run in the making.
type fixture struct {
	result.Run
	records []record.Request
}

func newFixture(suite string) *fixture {
	return &fixture{Run: result.Run{
		Schema: result.Schema, Suite: suite, Status: result.Passed,
		Started: time.Date(2026, 8, 4, 1, 30, 0, 0, time.FixedZone("", 2*60*60)), // still the 3rd in UTC
		Settings: settings.Settings{
			Requests: 3, Warmup: 1, Concurrency: []int{1}, Prompt: "Write code.",
			Workload: []workload.Class{{Input: workload.Fixed(100), Output: workload.Fixed(11)}},
			SLO:      slo.SLO{Limits: slo.Limits{slo.TPOT: {Base: 40 * time.Millisecond}}, Tiers: []time.Duration{time.Second}, PassRate: 0.95},
		},
		Configs: []*result.Config{{Name: "default", Server: &result.Server{
			URL: "http://gpu.example:8080/team", Route: "/team/v1/chat/completions",
			Kind: dialect.KindLlamaCpp, Version: "b7000", Model: "qwen", ModelFile: "qwen-8b.gguf",
		}}},
	}}
}

// add appends the next trial of a completed load on the last config. It numbers the measured records.
func (f *fixture) add(concurrency int, records ...record.Request) *result.Load {
	l := &result.Load{
		Config: f.Configs[len(f.Configs)-1].Name, Trial: 1, State: result.Completed,
		Spec: result.Spec{Name: loadName(concurrency), SLO: f.Settings.SLO, Shape: traffic.Shape{Concurrency: concurrency}},
	}
	for f.Load(l.Key()) != nil {
		l.Trial++
	}
	if f.Suite != "smoke" { // the fixed-prompt benchmarks have no limits
		l.SLO = slo.SLO{PassRate: 1}
	}
	tally := verdict.NewTally(verdict.Terms{SLO: l.SLO, EndsUnknown: true})
	for _, r := range records {
		r.Config, r.Load, r.Trial = l.Config, l.Name, l.Trial
		if !r.Warmup {
			r.Index = l.Requests
			l.Requests++
		}
		tally.Add(&r)
		f.records = append(f.records, r)
	}
	l.Summary = new(tally.Summary())
	f.Loads = append(f.Loads, l)
	return l
}

// saveIn writes the run, with its records last first: nothing may rely on their order.
func (f *fixture) saveIn(t *testing.T, path string) Selection {
	t.Helper()
	dir, err := result.Lock(path)
	require.NoError(t, err)
	require.NoError(t, dir.Save(&f.Run))
	log := dir.NewLog()
	for i := len(f.records) - 1; i >= 0; i-- {
		require.NoError(t, log.Append(&f.records[i]))
	}
	require.NoError(t, dir.Close())
	return Selection{Path: path}
}

func (f *fixture) save(t *testing.T) Selection {
	t.Helper()
	return f.saveIn(t, t.TempDir())
}

// streamed returns a reply of 11 tokens whose stream ends 5 ms after the last.
func streamed(wait, ttft, tpot record.Millis) record.Request {
	r := record.New()
	r.Status, r.InputTokens, r.OutputTokens, r.Events, r.Bursts, r.TTFTLimit = record.OK, 100, 11, 11, 11, 500
	r.Wait, r.TTFT, r.TPOT, r.E2E, r.End = wait, ttft, tpot, ttft+10*tpot, ttft+10*tpot+5
	return r
}

func unstreamed(tokens int, e2e record.Millis) record.Request {
	r := record.New()
	r.Status, r.InputTokens, r.OutputTokens, r.AskedOutput, r.Finish, r.Reply = record.OK, 30, tokens, 256, "length", "text"
	r.Wait, r.E2E, r.End, r.Answer = 7, e2e, e2e, e2e
	return r
}

func failed() record.Request {
	r := record.New()
	r.Status, r.Error, r.End, r.TTFTLimit = record.HTTPError, "HTTP 500", 1, 500
	return r
}

func warm(r record.Request) record.Request {
	r.Warmup = true
	return r
}

func encoded[T any](t *testing.T, doc T) string {
	t.Helper()
	data, err := json.Marshal(doc)
	require.NoError(t, err)
	return string(data)
}

func TestSelection(t *testing.T) {
	t.Parallel()
	f := newFixture("smoke")
	f.add(1, streamed(0, 11, 1))
	f.add(1, streamed(0, 12, 1))
	f.Simulated, f.Configs = true, append(f.Configs, &result.Config{Name: "sim", Server: &result.Server{Simulated: true}})
	f.add(1, streamed(0, 21, 1))
	parent := t.TempDir()
	dir := f.saveIn(t, filepath.Join(parent, "smoke")).Path
	other := newFixture("sweep").saveIn(t, filepath.Join(parent, "sweep")).Path
	twice := t.TempDir()
	f.saveIn(t, filepath.Join(twice, "a"))
	f.saveIn(t, filepath.Join(twice, "b"))

	for name, row := range map[string]struct {
		sel       Selection
		ttft      record.Millis
		simulated bool
		err       string
	}{
		"the last trial by default": {sel: Selection{dir, "default", 0}, ttft: 12},
		"an earlier trial":          {sel: Selection{dir, "default", 1}, ttft: 11},
		"from the parent":           {sel: Selection{parent, "sim", 0}, ttft: 21, simulated: true},
		"another config's trial":    {sel: Selection{dir, "sim", 2}, err: "2"},
		"no config named":           {sel: Selection{Path: dir}, err: "--config: default, sim"},
		"unknown config":            {sel: Selection{dir, "tp4", 0}, err: `"tp4" … default, sim`},
		"wrong suite":               {sel: Selection{Path: other}, err: "Smoke … " + other + " … sweep"},
		"two runs":                  {sel: Selection{Path: twice}, err: "smoke"},
		"no run":                    {sel: Selection{Path: t.TempDir()}, err: "run.json"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			docs, err := ReadSmoke(row.sel, 0)
			if row.err != "" {
				messagetest.Assert(t, err, row.err)
				return
			}
			require.NoError(t, err)
			require.Len(t, docs, 1)
			assert.Equal(t, row.ttft, docs[0].Summary.TTFTMean)
			assert.Equal(t, row.simulated, docs[0].Simulated)
		})
	}
}

func TestLostRecordsAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture("smoke")
	f.add(1, streamed(0, 10, 1), failed())
	f.records = f.records[:1]
	sel := f.save(t)
	_, err := ReadSmoke(sel, 0)
	messagetest.Assert(t, err, "1 … 2")

	require.NoError(t, os.Remove(filepath.Join(sel.Path, result.RequestsFile)))
	_, err = ReadSmoke(sel, 0)
	messagetest.Assert(t, err, "0 … 2")
}
