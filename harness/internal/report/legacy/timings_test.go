package legacy

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/internal/messagetest"
)

func timed(tokens int, prefill, decode, roundTrip record.Millis) record.Request {
	r := unstreamed(tokens, roundTrip)
	r.ServerPrefillTokens, r.ServerPrefill, r.ServerDecodeTokens, r.ServerDecode = 30, prefill, tokens, decode
	return r
}

func timingsOf(t *testing.T, f *fixture, labels Labels, withReply bool) *Timings {
	t.Helper()
	doc, err := ReadTimings(f.save(t), labels, withReply)
	require.NoError(t, err)
	return doc
}

func TestTimingsText(t *testing.T) {
	t.Parallel()
	f := newFixture("server-timings")
	last := timed(100, 60, 2000, 2500)
	last.Reply = "one\r\n| two \x1b[2J"
	f.add(1, warm(timed(128, 1, 1, 1)), timed(128, 100, 3200, 3500), last)
	// The mean of 40 and 50 tok/s is 45, though 228 tokens in 5.2 s are 43.85. The client saw 228 in 6 s.
	doc := timingsOf(t, f, Labels{}, true)
	assert.Equal(t, &timingsSum{Mean: figures{30, 114, 400, 45, 2600, 3000}, Slowest: 40, Fastest: 50, ClientRate: 38}, doc.Summary)
	assert.Equal(t, "| 2026-08-03 | unknown | llama.cpp | b7000 | qwen-8b.gguf | 45.00 | 40.00-50.00 | 400.00 | 2600.0 ms |  |", doc.Row)
	assert.True(t, strings.HasSuffix(doc.String(), "> one\n> | two \\u001b[2J\n\n"+doc.Row+"\n"), doc)
	golden.Assert(t, doc.String(), "timings.txt")
	golden.Assert(t, timingsOf(t, f, Labels{}, false).String(), "timings-without-reply.txt")
}

func TestRowLabels(t *testing.T) {
	t.Parallel()
	const figures = " | 40.00 | 40.00-40.00 | 300.00 | 3200.0 ms | "
	for name, row := range map[string]struct {
		change func(*fixture)
		labels Labels
		want   string
	}{
		"given": {func(*fixture) {}, Labels{"May", "Xeon", "docker", "v2", "a.gguf", "fine"},
			"| May | Xeon | docker | v2 | a.gguf" + figures + "fine |"},
		"the run's label, and a model without a file": {func(f *fixture) {
			f.Settings.Label, f.Configs[0].Server.ModelFile = "nightly", ""
		}, Labels{},
			"| 2026-08-03 | unknown | llama.cpp | nightly | qwen" + figures + " |"},
		"outside text": {func(f *fixture) { f.Configs[0].Server.ModelFile = "<b>|\n[x](y)" }, Labels{Notes: "a|b"},
			`| 2026-08-03 | unknown | llama.cpp | b7000 | &lt;b&gt;\| \[x\](y)` + figures + `a\|b |`},
		"simulated": {func(f *fixture) { f.Simulated = true }, Labels{},
			"| 2026-08-03 | unknown | llama.cpp | b7000 | qwen-8b.gguf" + figures + "simulated |"},
		"simulated, whatever the notes": {func(f *fixture) { f.Simulated = true }, Labels{Notes: "real"},
			"| 2026-08-03 | unknown | llama.cpp | b7000 | qwen-8b.gguf" + figures + "simulated; real |"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture("server-timings")
			f.add(1, timed(128, 100, 3200, 3500))
			row.change(f)
			assert.Equal(t, row.want, timingsOf(t, f, row.labels, false).Row)
		})
	}
}

func TestHostCPUIsDetectedOnlyForALocalServer(t *testing.T) {
	t.Parallel()
	if cpuName() == "" {
		t.Skip("this machine does not name its CPU")
	}
	here := plain.Markdown(cpuName())
	for name, row := range map[string]struct {
		url       string
		moreCPUs  int
		simulated bool
		want      string
	}{
		"IPv4":                    {url: "http://127.0.0.1:8080", want: here},
		"IPv6":                    {url: "http://[::1]:8080", want: here},
		"by name":                 {url: "http://localhost", want: here},
		"remote":                  {url: "http://localhost.example", want: "unknown"},
		"made on another machine": {url: "http://localhost", moreCPUs: 1, want: "unknown"},
		"simulated":               {url: "http://localhost", simulated: true, want: "unknown"},
	} {
		f := newFixture("server-timings")
		f.add(1, timed(128, 100, 3200, 3500))
		f.Configs[0].Server.URL, f.Simulated = row.url, row.simulated
		f.Client = result.Client{OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.NumCPU() + row.moreCPUs}
		doc := timingsOf(t, f, Labels{}, false)
		assert.Equal(t, row.want, strings.Split(doc.Row, " | ")[1], name)
		assert.Equal(t, row.want == here, strings.Contains(doc.String(), "--host-cpu"), name)
	}
}

func TestNoRowWithoutAWholeMeasurement(t *testing.T) {
	t.Parallel()
	good := timed(128, 100, 3200, 3500)
	for why, change := range map[string]func(*fixture){
		"http_error: HTTP 500":  func(f *fixture) { f.add(1, good, failed()) },
		"(no time to generate)": func(f *fixture) { f.add(1, good, timed(128, 100, 0, 3500)) },
		"(one token)":           func(f *fixture) { f.add(1, good, timed(1, 100, 0.001, 101)) },
		"stopped":               func(f *fixture) { f.add(1, good).State = result.Stopped },
		"skipped":               func(*fixture) {},
	} {
		f := newFixture("server-timings")
		change(f)
		doc := timingsOf(t, f, Labels{}, false)
		assert.NotEqual(t, Passed, doc.Status, why)
		messagetest.Assert(t, doc, why)
		assert.NotEmpty(t, doc.Problem, why)
		assert.True(t, strings.HasSuffix(doc.String(), doc.Problem+"\n"), why)
		assert.NotContains(t, doc.String(), "mean", why)
		assert.NotContains(t, encoded(t, doc), `"row"`, why)
	}
}
