package surface

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/internal/messagetest"
)

const (
	foreignRequest = `{"request_id":0,"ttft_ms":200,"tpot_ms":30,"e2e_ms":500}`
	foreignLoad    = `{"offered_request_rate":2,"status":"completed","requests":[` + foreignRequest + `]}`
	foreignResult  = `{"config":{"name":"a","tp":4},"loads":[` + foreignLoad + `]}`
	foreign        = `{"config_results":[` + foreignResult + `],"contract":{"output_tokens":11,"rates":[2],` +
		`"target_pass_rate":0.95,"ttft_slo_ms":1000,"tpot_slos_ms":[40]},"schema":"some-simulator-v7"}`
)

func TestBadFilesAreRefused(t *testing.T) {
	t.Parallel()
	for _, row := range []struct{ name, from, to, want string }{
		{"empty", foreign, "", ""},
		{"not JSON", foreign, "<html>", ""},
		{"a list", foreign, "[1]", "array"},
		{"another tool's result", foreign, `{"avg_latency":1.5}`, "contract … config_results"},
		{"two objects", foreign, foreign + foreign, "after top-level value"},
		{"newer", "some-simulator-v7", "slobench-surface-v2", "slobench-surface-v2"},
		{"newer and reshaped", foreign, `{"contract":7,"schema":"slobench-surface-v2"}`, "slobench-surface-v2"},
		{"a key twice", `"schema"`, `"config_results":[],"schema"`, `"config_results"`},
		{"wrong type", `"ttft_ms":200`, `"ttft_ms":"200"`, "ttft_ms … string"},
		{"no TTFT limit", `"ttft_slo_ms":1000,`, "", ""},
		{"a null tier", "[40]", "[null]", ""},
		{"two SLOs", `"rates"`, `"slo":{"pass_rate":0.5},"rates"`, "slo"},
		{"pass rate in percent", "0.95", "95", "95"},
		{"no rates", "[2]", "[]", ""},
		{"stray rate", "[2]", "[3]", `"a" … 2/s`},
		{"no name", `"name":"a",`, "", ""},
		{"no GPUs", `"tp":4`, `"tp":0`, "GPUs"},
		{"negative GPUs", `"tp":4`, `"gpus":-1`, "GPUs"},
		{"a config that is a list", `{"name":"a","tp":4}`, "[1]", ""},
		{"a verdict for a status", `"completed"`, `"feasible"`, ""},
		{"null config", foreignResult, "null", ""},
		{"null load", foreignLoad, "null", ""},
		{"null request", foreignRequest, "null", "request_id"},
		{"config twice", foreignResult, foreignResult + "," + foreignResult, ""},
		{"load twice", foreignLoad, foreignLoad + "," + foreignLoad, "2/s"},
		{"request twice", foreignRequest, foreignRequest + "," + foreignRequest, "0"},
		{"no status", `"status":"completed",`, "", ""},
		{"unexplained gap", `"tpot_ms":30`, `"tpot_ms":null`, "0"},
		{"negative latency", "200", "-1", ""},
	} {
		_, err := decode([]byte(strings.Replace(foreign, row.from, row.to, 1)))
		messagetest.Assert(t, err, row.want, row.name)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	t.Parallel()
	_, empty := decode(nil)
	messagetest.Assert(t, empty, "")
	for n := range len(foreign) {
		_, err := decode([]byte(foreign[:n]))
		require.EqualError(t, err, empty.Error(), foreign[:n])
	}
}

func TestReadTakesAFileOrARun(t *testing.T) {
	t.Parallel()
	run := t.TempDir()
	_, err := Read(run)
	messagetest.Assert(t, err, "(an empty folder) surface.json")
	file := filepath.Join(run, "sweep", FileName)
	require.NoError(t, os.Mkdir(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, []byte(foreign), 0o600))
	for _, path := range []string{run, filepath.Dir(file), file} {
		s, err := Read(path)
		require.NoError(t, err)
		assert.Equal(t, new(0.5), s.Ranking.Standings[tier40][0].RatePerGPU, "GPUs default to tp")
	}
}

func TestWrittenForm(t *testing.T) {
	t.Parallel()
	c := contract(1)
	c.InputTokens, c.Workload, c.Requests = 0, "a dataset", 2
	s := oneLoad(t, c, 2, 1, func(r *record.Request) { r.Status, r.Wait = record.Timeout, 0.25 })
	text := written(t, s)
	for _, want := range []string{
		`"input_tokens":null,"output_tokens":128,"workload":"a dataset"`,
		`"ttft_slo_ms":null,"tpot_slos_ms":[40]`,
		`"simulated":false`,
		`"config":{"gpus":1,"name":"a","np":4}`,
		`{"request_id":0,"status":"timeout","input_tokens":2048,"wait_ms":0.25,` +
			`"ttft_ms":null,"tpot_ms":null,"e2e_ms":null,"itl_max_ms":null,"ttft_slo_ms":1256}`,
		fmt.Sprintf(`"request_metrics_sha256":"%x"`,
			sha256.Sum256([]byte("request_id,status,wait_ms,ttft_ms,tpot_ms,e2e_ms\r\n0,timeout,0.25,,,\r\n1,ok,0,100,20,2640\r\n"))),
	} {
		assert.Contains(t, text, want)
	}
	assert.Equal(t, text, written(t, reread(t, s)))
	assert.Empty(t, warnings(reread(t, s)))

	edited, err := decode([]byte(strings.Replace(text, `"tpot_ms":20`, `"tpot_ms":2`, 1)))
	require.NoError(t, err)
	messagetest.Assert(t, edited.Run.Notes, "1/s … request_metrics_sha256")
	assert.Contains(t, printed(edited), "request_metrics_sha256")
}

func TestWriteReportsAFailingWriter(t *testing.T) {
	t.Parallel()
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	assert.ErrorIs(t, oneLoad(t, contract(1), 64, 0, nil).Write(w), io.ErrClosedPipe)
}

func TestARequestStaysSmall(t *testing.T) {
	t.Parallel()
	assert.LessOrEqual(t, unsafe.Sizeof(request{}), 32+8*uintptr(slo.Count))
}

func BenchmarkMillionRequests(b *testing.B) {
	s := &Surface{Contract: contract(1)}
	e := s.add("a", 1, nil)
	feed(e.add(load{Rate: 1, Status: "completed"}), 1e6, 0, nil)
	judge(b, s)
	b.Run("judge", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			judge(b, s)
		}
	})
	b.Run("write", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			require.NoError(b, s.Write(io.Discard))
		}
	})
	b.Run("read", func(b *testing.B) {
		var text strings.Builder
		require.NoError(b, s.Write(&text))
		b.ReportAllocs()
		for b.Loop() {
			_, err := decode([]byte(text.String()))
			require.NoError(b, err)
		}
	})
}

func TestAReplyOfOneTokenNeedsNoTPOT(t *testing.T) {
	text := strings.NewReplacer(`"output_tokens":11,`, "", `"tpot_ms":30,"e2e_ms":500`, `"tpot_ms":null,"e2e_ms":200`,
		"some-simulator-v7", Schema).Replace(foreign)
	s, err := decode([]byte(text))
	require.NoError(t, err)
	assert.True(t, s.Run.Loads[0].Holds())
	assert.Len(t, s.Run.Events, 1, "its origin is unknown, and a file with no hashes was not altered")
}
