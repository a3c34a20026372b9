package importer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/corpus"
	"github.com/slobench/slobench/internal/messagetest"
)

const (
	latencyHeader    = "model,latency (ms),latency_per_tkn (ms),tp,batch_size,input_len,output_len,dtype"
	throughputHeader = "model,throughput_tot (tok/sec),throughput_gen (tok/sec),tp,requests,input_len,output_len,dtype"
)

func offline(mode Mode, requests, outputLen int) OfflineRun {
	return OfflineRun{Mode: mode, Model: "m", DType: "f16", TP: 8, Requests: requests, InputLen: 128, OutputLen: outputLen}
}

// The figures are as Python prints them.
func TestVLLMRow(t *testing.T) {
	const clean = "{\n  \"avg_latency\": 1.7,\n  \"percentiles\": {\"50\": 1}\n}"
	for _, c := range []struct {
		name       string
		mode       Mode
		text, want string
		warnings   int
	}{
		{"latency", Latency, clean, "1700.0,566.6666666666666", 0},
		{"tail of a longer object", Latency, clean + "7,\n \"percentiles\": {\n \"99\": 4\n }\n}", "1700.0,566.6666666666666", 1},
		{"one stray brace", Latency, clean + "}", "1700.0,566.6666666666666", 1},
		{"a second object", Latency, clean + `{"avg_latency": 9}`, "1700.0,566.6666666666666", 1},
		{"log lines", Latency, "INFO {'tp': 8} {rank 0}\n{\"event\": \"start\"}\nresult: " + clean + "\ndone\n", "1700.0,566.6666666666666", 2},
		{"tiny", Latency, `{"avg_latency": 3e-8}`, "2.9999999999999997e-05,9.999999999999999e-06", 0},
		{"throughput is truncated", Throughput, `{"elapsed_time": 0.7, "num_requests": 4, "tokens_per_second": 99.99}`, "99,17", 0},
		{"another count in the file", Throughput, `{"elapsed_time": 0.7, "num_requests": 5, "tokens_per_second": 1e6}`, "1000000,17", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			row, warnings, err := VLLMRow(saved(t, c.text), offline(c.mode, 4, 3))
			require.NoError(t, err)
			assert.Equal(t, "m,"+c.want+",8,4,128,3,f16", strings.Join(row, ","))
			assert.Len(t, warnings, c.warnings)
		})
	}
}

func TestVLLMRowRefuses(t *testing.T) {
	for want, text := range map[string]string{
		"JSON … avg_latency":                 "CUDA out of memory",
		"vllm-throughput … --mode … latency": `{"elapsed_time": 1, "tokens_per_second": 1}`,
		"avg_latency … 0":                    `{"avg_latency": NaN}`,
		"(huge figures)":                     `{"avg_latency": 1e308}`,
		"(a cut object) f:1":                 `{"avg_latency": 1.7, "percentiles": {"50": 1}`,
	} {
		_, _, err := VLLMRow(saved(t, text), offline(Latency, 1, 1))
		messagetest.Assert(t, err, want)
	}
}

// The figures were worked out with Python.
func TestVLLMRowOfPublicFiles(t *testing.T) {
	for _, c := range []struct {
		name string
		run  OfflineRun
		want []string
	}{
		{"vllm-latency/dstack-h100x8-bs16.json", offline(Latency, 16, 2048), []string{"84220.32822099981", "41.123207139160066"}},
		{"vllm-latency/dstack-h100x8-bs256.json", offline(Latency, 256, 2048), []string{"879761.0089220006", "429.57080513769563"}},
		{"vllm-throughput/dstack-h100x8.json", offline(Throughput, 32, 2048), []string{"888", "836"}},
		{"vllm-throughput/dstack-mi300x4-extra-keys.json", offline(Throughput, 64, 2048), []string{"1114", "65"}},
	} {
		row, warnings, err := VLLMRow(corpus.Path(t, "data/"+c.name), c.run)
		require.NoError(t, err)
		assert.Equal(t, c.want, row[1:3])
		assert.Empty(t, warnings)
	}
}

func TestAppendRow(t *testing.T) {
	for _, c := range []struct{ name, old, added, err string }{
		{name: "empty", added: latencyHeader + "\r\na,b\r\n"},
		{name: "with rows", old: latencyHeader + "\r\nx\r\n", added: "a,b\r\n"},
		{name: "saved by an editor", old: "\uFEFF" + latencyHeader + "\nx", added: "\r\na,b\r\n"},
		{name: "other mode", old: throughputHeader + "\r\n", err: "throughput … latency"},
		{name: "semicolons", old: strings.ReplaceAll(latencyHeader, ",", ";"), err: "(another header)"},
		{name: "the input by mistake", old: `{"avg_latency": 1}`, err: "(another header)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := saved(t, c.old)
			if err := AppendRow(path, Latency, []string{"a", "b"}); c.err == "" {
				require.NoError(t, err)
			} else {
				messagetest.Assert(t, err, c.err)
			}
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, c.old+c.added, string(text))
		})
	}
}

// The test runs its own binary as the writers. They race to create each of many files.
func TestParallelProcessesLoseNoRow(t *testing.T) {
	const writers, files, folderVariable = 4, 200, "CONVERT_TEST_FOLDER"
	if dir := os.Getenv(folderVariable); dir != "" {
		for i := range files {
			require.NoError(t, AppendRow(filepath.Join(dir, strconv.Itoa(i)), Throughput, []string{strconv.Itoa(os.Getpid())}))
		}
		return
	}
	dir := t.TempDir()
	var commands []*exec.Cmd
	var rows []string
	for range writers {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), folderVariable+"="+dir)
		require.NoError(t, cmd.Start())
		commands, rows = append(commands, cmd), append(rows, fmt.Sprint(cmd.Process.Pid))
	}
	for _, cmd := range commands {
		require.NoError(t, cmd.Wait())
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, files, "no lock file is left")
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		lines := strings.Split(strings.TrimSuffix(string(text), "\r\n"), "\r\n")
		require.Equal(t, throughputHeader, lines[0])
		require.ElementsMatch(t, rows, lines[1:])
	}
}

func FuzzFindResults(f *testing.F) {
	f.Add(detailed)
	f.Add("log {\"a\": NaN, \\\n{\n\"avg_latency\": -Infinity}\n}")
	f.Fuzz(func(t *testing.T, text string) {
		results := (&file{path: "f", text: []byte(text), warned: map[string]bool{}}).findResults()
		for _, o := range results {
			assert.NotEmpty(t, recognise(o))
			assert.LessOrEqual(t, o.line, 1+strings.Count(text, "\n"))
		}
	})
}
