package accuracy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

// A deployment is a real server, with the limit on sequences at which it is calibrated and another one.
type deployment struct {
	name                string
	start               func(b *testing.B, seqs int) (url string)
	seqs, otherSeqs     int
	concurrency         string // of the calibration
	prompts             string // likewise
	prompt, otherPrompt int    // within those, and beyond them
}

const (
	stepTokens  = "2048"
	replyTokens = "64"
	ttftSLO     = "1s+125us/token"
	tpotSLO     = "40ms"
)

var deployments = []deployment{
	{
		name: "vllm", seqs: 32, otherSeqs: 8, concurrency: "1,4,12,32", prompts: "uniform:128:1024", prompt: 512, otherPrompt: 2048,
		start: func(b *testing.B, seqs int) string {
			return livetest.VLLM(b, livetest.Options{Args: []string{"--max-num-seqs", strconv.Itoa(seqs), "--max-num-batched-tokens", stepTokens}})
		},
	},
	{
		name: "llama-server", seqs: 8, otherSeqs: 2, concurrency: "1,2,4,8", prompts: "uniform:32:256", prompt: 128, otherPrompt: 512,
		start: func(b *testing.B, seqs int) string {
			return livetest.LlamaServer(b, livetest.Options{
				Model: fixtures.Model{Blocks: 8},
				Args: []string{"--parallel", strconv.Itoa(seqs), "--ctx-size",
					strconv.Itoa(1024 * seqs), "--batch-size", stepTokens, "--threads", "1"},
			})
		},
	},
}

// BenchmarkPredict calibrates on a real server for two minutes, and holds the capacities that
// are predicted for a longer prompt, and for fewer sequences, against the brackets that TestCapacity finds.
func BenchmarkPredict(b *testing.B) {
	l := newLab(b)
	for _, d := range deployments {
		b.Run(d.name, func(b *testing.B) {
			out := b.TempDir()
			calibration := filepath.Join(out, "concurrency")
			b.Run("prompt", func(b *testing.B) {
				url, began := d.start(b, d.seqs), time.Now()
				l.runOn(b, "Concurrency", out, "URL="+url, "CONCURRENCY="+d.concurrency,
					"DURATION=27s", "INPUT_TOKENS="+d.prompts, "OUTPUT_TOKENS=uniform:32:96",
					"TTFT_SLO=1m", "TPOT_SLO=1s") // a load near its limits could be made invalid by a moment's lag
				b.ReportMetric(time.Since(began).Seconds(), "calibration-sec")
				l.holdAgainstSearch(b, calibration, d.seqs, url, d.otherPrompt, d.seqs)
			})
			b.Run("seqs", func(b *testing.B) {
				l.holdAgainstSearch(b, calibration, d.seqs, d.start(b, d.otherSeqs), d.prompt, d.otherSeqs)
			})
		})
	}
}

// runOn runs a suite to its end, with any verdict.
func (l lab) runOn(b *testing.B, name, out string, variables ...string) {
	cmd := command(b, l.slobench, "run", name)
	for _, v := range append(variables, "OUT="+out) {
		cmd.Env = append(cmd.Env, "SLOBENCH_"+v)
	}
	output, _ := cmd.CombinedOutput()
	require.FileExists(b, filepath.Join(out, strings.ToLower(name), "run.json"), "%s", output)
}

// holdAgainstSearch predicts the capacity of the server at url, and only then measures it.
func (l lab) holdAgainstSearch(b *testing.B, calibration string, calibratedSeqs int, url string, prompt, seqs int) {
	cmd := command(b, l.slobench, "predict", calibration, "--json", "--capacity", "--name", "it", "--rates", "1", "--requests", "1",
		"--measured-max-seqs", strconv.Itoa(calibratedSeqs), "--measured-max-batched-tokens", stepTokens,
		"--max-seqs", strconv.Itoa(seqs), "--input-tokens", strconv.Itoa(prompt), "--output-tokens", replyTokens,
		"--ttft-slo", ttftSLO, "--tpot-slo", tpotSLO)
	var warnings bytes.Buffer
	cmd.Stderr = &warnings
	data, err := cmd.Output()
	require.NoError(b, err, "%s", &warnings)
	var predicted struct {
		Models struct {
			It struct {
				Capacity struct{ Rate float64 }
				Model    struct {
					HeldOut struct{ TTFT, TPOT float64 } `json:"held_out_error"`
				}
			}
		}
	}
	require.NoError(b, json.Unmarshal(data, &predicted))
	it := predicted.Models.It

	out := b.TempDir()
	l.runOn(b, "Capacity", out, "URL="+url, "SEARCH_BUDGET=3m", fmt.Sprint("INPUT_TOKENS=", prompt),
		"OUTPUT_TOKENS="+replyTokens, "TTFT_SLO="+ttftSLO, "TPOT_SLO="+tpotSLO)
	data, err = os.ReadFile(filepath.Join(out, "capacity", "run.json"))
	require.NoError(b, err)
	var measured struct {
		Capacity []struct {
			Lower, Upper float64
			Note         string
		}
	}
	require.NoError(b, json.Unmarshal(data, &measured))
	require.Len(b, measured.Capacity, 1)
	found := measured.Capacity[0]
	require.Positive(b, found.Lower, found.Note)
	require.Positive(b, found.Upper, found.Note)

	b.Log(found.Note)
	b.ReportMetric(it.Capacity.Rate, "predicted-req/s")
	b.ReportMetric(found.Lower, "held-req/s")
	b.ReportMetric(found.Upper, "failed-req/s")
	// The rate that a search quotes is under the capacity on purpose, so the prediction is held against the middle of the bracket.
	b.ReportMetric(100*(it.Capacity.Rate/math.Sqrt(found.Lower*found.Upper)-1), "error-%")
	b.ReportMetric(100*it.Model.HeldOut.TPOT, "held-out-tpot-%")
	b.ReportMetric(100*it.Model.HeldOut.TTFT, "held-out-ttft-%")
}
