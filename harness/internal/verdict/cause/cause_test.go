package cause

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// launched returns a run of one server. Its command begins with any variables, and a | stands for a space within a word.
func launched(command string, params ...settings.Param) []result.Source {
	launch := &settings.Launch{}
	for word := range strings.FieldsSeq(command) {
		if launch.Command == nil && strings.Contains(word, "=") {
			launch.Env = append(launch.Env, word)
		} else {
			launch.Command = append(launch.Command, strings.ReplaceAll(word, "|", " "))
		}
	}
	run := &result.Run{Configs: []*result.Config{{Name: "a", FileHashes: []string{command}}}}
	run.Settings.Configs = []settings.Config{{Name: "a", Launch: launch, Params: params}}
	return []result.Source{{Run: run}}
}

func changed(base, next []result.Source) []result.Finding {
	var g result.Gate
	Explain(&g, base, next)
	return g.Changed
}

func TestWhatChangedInALaunch(t *testing.T) {
	set := func(kind result.Kind, name, was, now string) []result.Finding {
		return []result.Finding{{Kind: kind, Name: name, Was: was, Now: now}}
	}
	for _, tc := range []struct {
		base, next string
		want       []result.Finding
	}{
		{"vllm --a 1 --b", "vllm --b --a=1", nil},
		{"vllm --max_num_seqs 64", "vllm --max-num-seqs=16", set(result.SettingChanged, "--max-num-seqs", "64", "16")},
		{"vllm serve m", "vllm serve m --enforce-eager", set(result.SettingAdded, "--enforce-eager", "", "")},
		{"llama-server -np 4 -ngl -1", "llama-server -ngl -1", set(result.SettingRemoved, "-np", "4", "")},
		{"vllm --sizes 1 2", "vllm --sizes 1 4", set(result.SettingChanged, "--sizes", "1 2", "1 4")},
		{"V1=0 vllm", "V1=1 vllm", set(result.SettingChanged, "V1", "0", "1")},
		{"docker run -e A=1 -e B=1 vllm", "docker run -e A=1 -e B=2 vllm", set(result.SettingChanged, "-e", "B=1", "B=2")},
		{"docker run --gpus all vllm:v1 --a", "docker run --gpus all vllm:v2 --a", set(result.CommandChanged, "", "vllm:v1", "vllm:v2")},
		{"sh -c vllm|--a|1|--b|2", "sh -c vllm|--a|1|--b|3", set(result.SettingChanged, "--b", "2", "3")},

		{"MASTER_PORT=1 vllm --nccl-port 1 --to tcp://127.0.0.1:1", "MASTER_PORT=2 vllm --nccl-port 2 --to tcp://127.0.0.1:2", nil},
		{"D=/tmp/tmp.a /tmp/a/bin/vllm --log /var/folders/a/1.log", "D=/tmp/tmp.b /tmp/b/bin/vllm --log /var/folders/b/2.log", nil},
		{"s -m /home/runner/work/_temp/a/m.gguf", "s -m /home/runner/work/_temp/b/m.gguf", nil},
		{"s -m /tmp/a/q8.gguf", "s -m /tmp/b/q4.gguf", set(result.SettingChanged, "-m", "…/q8.gguf", "…/q4.gguf")},
		{"s -m /data/tmp/a", "s -m /data/tmp/b", set(result.SettingChanged, "-m", "/data/tmp/a", "/data/tmp/b")},

		{"HF_TOKEN=one vllm --api-key sk-one", "HF_TOKEN=two vllm --api-key sk-two", nil},
		{"vllm", "vllm --api-key sk-two", set(result.SettingAdded, "--api-key", "", plain.Redacted)},
	} {
		base, next := launched(tc.base), launched(tc.next)
		base[0].Run.Configs[0].FileHashes = nil
		assert.Equal(t, tc.want, changed(base, next), tc.next)
	}

	seqs := func(n, image string) []result.Source {
		return launched("vllm --seqs "+n, settings.Param{Name: "mns", Value: n}, settings.Param{Name: "image", Value: image})
	}
	assert.Equal(t, append(set(result.SettingChanged, "--seqs", "64", "16"), set(result.SettingChanged, "image", "a", "b")...),
		changed(seqs("64", "a"), seqs("16", "b")), "a parameter that fills a flag is told once")

	rebuilt := launched("./serve")
	rebuilt[0].Run.Configs[0].FileHashes = []string{"another"}
	assert.Equal(t, set(result.FileChanged, "", "", ""), changed(launched("./serve"), rebuilt))
	assert.Empty(t, changed(launched("/tmp/a/serve"), launched("/tmp/b/serve")), "a hash covers the path")

	running := launched("")
	running[0].Run.Settings.Configs[0].Launch = nil
	assert.Empty(t, changed(running, launched("vllm --a")), "what one side does not tell is no change")
}

func TestVersionsAreTheServersOwn(t *testing.T) {
	of := func(label, version string) []result.Source {
		c := &result.Config{Runtime: label, Server: &result.Server{Kind: "vllm", Version: version}}
		return []result.Source{{Run: &result.Run{Configs: []*result.Config{c}}}}
	}
	assert.Empty(t, changed(of("main", "1"), of("branch", "1")))
	assert.Empty(t, changed(of("main", ""), of("branch", "1")))
	assert.Equal(t, []result.Finding{{Kind: result.VersionChanged, Was: "vllm 1", Now: "vllm 2"}}, changed(of("a", "1"), of("a", "2")))
}

// trials returns a second's trial of ten requests for each set of metrics.
func trials(concurrency int, latency record.Millis, metrics ...result.Metrics) (loads []*result.Load) {
	for _, m := range metrics {
		spread := result.Spread{Mean: latency}
		l := &result.Load{Metrics: &m, Summary: &result.Summary{Requests: 10, InputTokens: 100, Elapsed: 1000, TTFT: spread, E2E: spread}}
		l.Concurrency = concurrency
		loads = append(loads, l)
	}
	return loads
}

func TestOnlyWhatCouldExplainAMetricIsNamed(t *testing.T) {
	hits := func(concurrency int, rates ...float64) []*result.Load {
		return trials(concurrency, 100, plain.Each(rates, func(v float64) result.Metrics { return result.Metrics{PrefixHitRate: &v} })...)
	}
	twice := func(latency record.Millis, m result.Metrics) []*result.Load { return trials(8, latency, m, m) }
	queued := func(latency, each record.Millis) []*result.Load {
		return twice(latency, result.Metrics{QueueTime: new(10 * each)})
	}
	// Side by side, a gauge covers the turns of both servers, which here take five times as long as this one's.
	gauges := func(running, waiting float64) []*result.Load {
		return twice(100, result.Metrics{Elapsed: 5000, Running: &result.Gauge{Mean: running / 5}, Waiting: &result.Gauge{Mean: waiting / 5}})
	}
	reported := hits(1, 0.5, 0.5)
	for _, l := range reported {
		l.Summary.CachedTokens = 50
	}
	tokens := new(100.0)
	type found = []result.Finding
	lostHits, nothing, blind := found{{Kind: result.FewerCacheHits, Against: 0.5}}, found{{Kind: result.Unexplained}},
		found{{Kind: result.NoServerFigures}}
	longer := found{{Kind: result.LongerQueue, Against: 1, Value: 91}}
	for name, tc := range map[string]struct {
		unit       string
		base, next []*result.Load
		want       found
	}{
		"lost hits":                  {benchfile.TTFTP50, hits(1, 0.5, 0.5), hits(1, 0, 0), lostHits},
		"in a class":                 {"chat:" + benchfile.TTFTP50, hits(1, 0.5, 0.5), hits(1, 0, 0), lostHits},
		"within their scatter":       {benchfile.TTFTP50, hits(1, 0.2, 0.8, 0.5), hits(1, 0.1, 0.5, 0.3), blind},
		"one trial shows no scatter": {benchfile.TTFTP50, hits(1, 0.5), hits(1, 0), blind},
		"more hits":                  {benchfile.TTFTP50, hits(1, 0, 0), hits(1, 0.5, 0.5), blind},
		"hits that go unreported":    {benchfile.TTFTP50, reported, hits(1, 0.5, 0.5), blind},
		"a side without metrics":     {benchfile.TTFTP50, hits(1, 0.5, 0.5), twice(100, result.Metrics{}), blind},
		"TPOT of a lone request":     {benchfile.TPOTP50, hits(1, 0.5, 0.5), hits(1, 0, 0), blind},
		"TPOT beside prefills":       {benchfile.TPOTP50, hits(4, 0.5, 0.5), hits(4, 0, 0), lostHits},
		"no speed":                   {benchfile.Failures, hits(1, 0.5, 0.5), hits(1, 0, 0), nil},
		"a queue":                    {benchfile.TTFTP95, queued(100, 1), queued(200, 91), longer},
		"a queue that is too short":  {benchfile.TTFTP95, queued(100, 1), queued(200, 9), nothing},
		"a queue does not slow TPOT": {benchfile.TPOTP50, queued(100, 1), queued(200, 91), nothing},
		"gauges alone": {benchfile.OutputRate, gauges(10, 0), gauges(5, 5),
			found{{Kind: result.SmallerBatch, Against: 10, Value: 5}, {Kind: result.LongerQueue, Value: 500}}},
		"a batch that only follows": {benchfile.TPOTP50, gauges(5, 0), gauges(10, 0), nothing},
		"speculation is off": {benchfile.TPOTP50, twice(100, result.Metrics{OutputTokens: tokens, AcceptedLength: new(2.5)}),
			twice(100, result.Metrics{OutputTokens: tokens}), found{{Kind: result.FewerAccepted, Against: 2.5, Value: 1}}},
	} {
		assert.Equal(t, tc.want, causes(tc.unit, sides{tc.base, tc.next}), name)
	}
}

func TestCausesComeFromTheBenchmarksOwnTrials(t *testing.T) {
	run := func(suite string, hits map[string]float64) result.Source {
		r := &result.Run{Suite: suite}
		for config, rate := range hits {
			r.Configs = append(r.Configs, &result.Config{Name: config})
			m := result.Metrics{PrefixHitRate: &rate, QueueTime: new(record.Millis(0))}
			for _, l := range trials(1, 100, m, m) {
				l.Config, l.Name, l.State = config, "rate=1", result.Completed
				r.Loads = append(r.Loads, l)
			}
		}
		return result.Source{Run: r}
	}
	var g result.Gate
	for _, name := range []string{"Sweep/config=a/rate=1", "Sweep/config=b/rate=1", "Sweep/config=a/rate=2"} {
		g.Comparisons = append(g.Comparisons, result.Comparison{Benchmark: name, Unit: benchfile.TTFTP50, Outcome: result.Failed})
	}
	Explain(&g, []result.Source{run("sweep", map[string]float64{"a": 0.5, "b": 0.5})},
		[]result.Source{run("sweep", map[string]float64{"a": 0, "b": 0.5}), run("replay", map[string]float64{"a": 1})})
	assert.Equal(t, []result.Finding{
		{Kind: result.FewerCacheHits, Load: "Sweep/config=a/rate=1", Against: 0.5},
		{Kind: result.Unexplained, Load: "Sweep/config=b/rate=1"},
		{Kind: result.NoServerFigures, Load: "Sweep/config=a/rate=2"},
	}, g.Causes)
}
