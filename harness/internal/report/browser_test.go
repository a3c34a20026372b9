package report

import (
	"context"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/internal/livetest"
)

// observer lays the report out at a phone's width and writes down what the browser made of it.
const observer = `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<iframe src="/report" width="380" height="800" onload="const d = this.contentDocument, all = s => [...d.querySelectorAll(s)];
document.querySelector('pre').textContent = JSON.stringify({
	text: d.body.innerText, overflow: d.documentElement.scrollWidth - d.documentElement.clientWidth,
	marks: all('#latency .plot use').filter(e => e.getBoundingClientRect().width > 4).length,
	foreign: all('script, img, iframe').length,
})"></iframe><pre></pre>`

type observation struct {
	Text                     string
	Overflow, Marks, Foreign int
	requests                 []string // that the pages made, to any host
}

func observe(t *testing.T, chromium, markup string) observation {
	// The policy would hide an attempt, and the report must not even try.
	markup = regexp.MustCompile(`<meta http-equiv="Content-Security-Policy"[^>]*>`).ReplaceAllString(markup, "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, map[string]string{"/": observer, "/report": markup}[r.URL.Path])
	}))
	defer server.Close()

	dir := t.TempDir()
	log := filepath.Join(dir, "net.json")
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + dir, "--log-net-log=" + log, "--dump-dom", server.URL,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, chromium, args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, 10*time.Second
	dom, err := cmd.Output()
	require.NoError(t, err, stderr.String())

	var seen observation
	written := regexp.MustCompile(`(?s)<pre>(.*)</pre>`).FindSubmatch(dom)
	require.NotNil(t, written, "%s", dom)
	require.NoError(t, json.Unmarshal([]byte(html.UnescapeString(string(written[1]))), &seen))

	// Chromium's own requests have no origin as their initiator.
	events, err := os.ReadFile(log)
	require.NoError(t, err)
	request := regexp.MustCompile(`"initiator":"` + regexp.QuoteMeta(server.URL) + `".*"url":"([^"]*)"`)
	for _, match := range request.FindAllSubmatch(events, -1) {
		seen.requests = plain.AppendNew(seen.requests, strings.TrimPrefix(string(match[1]), server.URL))
	}
	return seen
}

func TestLiveReportInChromium(t *testing.T) {
	chromium := livetest.Program(t, "chromium")
	f := sweep(t, "SLOBENCH_GPU_HOUR_PRICE=2")
	f.run.Simulated = true
	page := pageOf(t, f.save(t.TempDir()))
	markup := markupOf(t, page)

	t.Run("sweep", func(t *testing.T) {
		seen := observe(t, chromium, markup)
		assert.Regexp(t, `^SIMULATED [^\n]*\s+✓ PASSED: `, seen.Text)
		chart := blocksOf(t, page, "latency")[0].Charts[0]
		cost := blocksOf(t, page, "cost")[0]
		for _, want := range []string{page.Answers[0].Claim, chart.XTitle, chart.Limits[0].Label, cost.Heading, f.run.Command} {
			assert.Contains(t, seen.Text, want)
		}
		assert.Equal(t, 16, seen.Marks, "eight loads have a verdict, in two charts")
		assert.Zero(t, seen.Overflow)
		assert.Equal(t, []string{"/report"}, seen.requests)
	})
	t.Run("hostile text", func(t *testing.T) {
		seen := observe(t, chromium, markupOf(t, pageOf(t, hostile(t).save(t.TempDir()))))
		assert.Contains(t, seen.Text, "<img src=/leak onerror=alert(1)>")
		assert.Zero(t, seen.Foreign)
		assert.Zero(t, seen.Overflow)
		assert.Equal(t, []string{"/report"}, seen.requests)
	})
	t.Run("faults are noticed", func(t *testing.T) {
		other := httptest.NewServer(http.NotFoundHandler())
		defer other.Close()
		seen := observe(t, chromium, strings.Replace(markup, "<main>", `<main style="width:900px"><img src="`+other.URL+`/pixel">`, 1))
		assert.Equal(t, []string{"/report", other.URL + "/pixel"}, seen.requests)
		assert.Equal(t, 1, seen.Foreign)
		assert.Positive(t, seen.Overflow)
	})
}
