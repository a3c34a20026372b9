package e2e_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/livetest"
)

// oversized returns gzip that expands to head, and then to 8 GiB of unit over and over.
func oversized(t *testing.T, head, unit string) string {
	member := func(text string) string {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, err := io.WriteString(w, text)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		return b.String()
	}
	return member(head) + strings.Repeat(member(strings.Repeat(unit, 8<<20/len(unit))), 1<<10)
}

func TestOversizedFilesAreRefusedInLittleMemory(t *testing.T) {
	t.Parallel()
	refusesOversized(t, false)
}

func TestLiveOversizedPipesAreRefusedInLittleMemory(t *testing.T) {
	livetest.Program(t, "gzip")
	t.Parallel()
	refusesOversized(t, true)
}

// refusesOversized tries the heavy readers or the others, one at a time.
// A pipe is held in memory up to its limit, and a reader is heavy if that is a gigabyte or more.
func refusesOversized(t *testing.T, heavy bool) {
	const (
		table   = "arrived_at,num_prefill_tokens,num_decode_tokens\n"
		surface = `{"config_results":[{"loads":[{"requests":[`
	)
	digits := regexp.MustCompile(`\d+`)
	type shape struct{ name, head, unit, over string }
	surfaces := []shape{
		{"one value", `{"note":"`, "a", "1024 MiB"},
		{"tiny entries", surface, `{"request_id":1},`, "10M objects"},
		{"blank lines", surface, "\n", "1024 MiB"},
	}
	imports := []shape{
		{"one value", `{"avg_latency":"`, "a", "512 MiB"},
		{"tiny entries", "", `{"output_throughput":1}` + "\n", "5M objects"},
		{"blank lines", "", "\r\n", "512 MiB"},
	}
	datasets := []shape{
		{"one value", `{"prompt":"`, "a", "1024 MiB"},
		{"tiny entries", "", `{"prompt":"a"}` + "\n", "10M objects"},
		{"long entries", "", `{"prompt":"` + strings.Repeat("a", 4000) + `"}`, "1024 MiB"},
		{"blank lines", "", "\r\n", "1024 MiB"},
		{"UTF-16", "\xff\xfe", " \x00", "1024 MiB"},
	}
	traces := []shape{
		{"one value", table, "1", "1536 MiB"},
		{"tiny rows", table, "0,1,1\n", "32M lines"},
		{"tiny entries", "[", `{"timestamp":0,"input_length":1,"output_length":1},`, "1536 MiB"},
		{"blank lines", table, "\r", "32M lines"},
	}
	for _, reader := range []struct {
		name, command, kind string
		shapes              []shape
	}{
		{"rank", `"$0" rank "$1"`, "a surface", surfaces},
		{"report", `"$0" report "$1" -o -`, "a surface", surfaces[1:2]},
		{"fidelity", `"$0" fidelity "$1" "$1"`, "a surface", surfaces[1:2]},
		{"import", `"$0" import "$1"`, "an import", imports},
		{"dataset", `SLOBENCH_DATASET="$1" "$0" run Sweep`, "a dataset", datasets},
		{"piped dataset", `cat "$1" | SLOBENCH_DATASET=/dev/stdin "$0" run Sweep`, "a dataset", datasets},
		{"trace", `SLOBENCH_TRACE="$1" "$0" run Replay`, "a trace", traces},
		{"piped trace", `cat "$1" | SLOBENCH_TRACE=/dev/stdin "$0" run Replay`, "a trace", traces},
		{"piped endless trace", `yes "$(gzip -dc "$1" | head -n 1)" | SLOBENCH_TRACE=/dev/stdin "$0" run Replay`, "a trace", []shape{
			{"tiny entries", "", `{"timestamp":0,"input_length":1,"output_length":1}` + "\n", "1536 MiB"},
		}},
		{"piped surface", `cat "$1" | "$0" rank /dev/stdin`, "a surface", surfaces},
		{"piped import", `cat "$1" | "$0" import /dev/stdin`, "an import", imports},
		{"gate", `"$0" gate "$1" "$1"`, "a benchmark file", []shape{
			{"one value", "Benchmark", "A", "256 MiB"},
			{"tiny entries", "", "BenchmarkA 1 1 ns/op\n", "2M lines"},
			{"blank lines", "", "\n", "2M lines"},
		}},
		{"run", `"$0" report "$(dirname "$1")" -o -`, "a run.json", []shape{
			{"one value", `{"schema":"`, "a", "256 MiB"},
			{"tiny entries", `{"loads":[`, "{},", "2M objects"},
			{"blank lines", "{", "\n", "256 MiB"},
		}},
		{"plan", `SLOBENCH_PLAN="$1" "$0" run Sweep`, "a plan", []shape{{"one value", "prompt: ", "a", "1 MiB"}}},
		{"prompt", `SLOBENCH_PROMPT_FILE="$1" "$0" run Generation`, "a prompt file", []shape{{"one value", "", "a", "64 MiB"}}},
	} {
		piped := strings.HasPrefix(reader.name, "piped")
		if heavy != (piped && reader.name != "piped import") {
			continue
		}
		for _, s := range reader.shapes {
			t.Run(reader.name+"/"+s.name, func(t *testing.T) {
				name := "input.gz"
				if reader.name == "run" {
					name = "run.json"
				}
				path := writeFile(t, name, oversized(t, s.head, s.unit))
				if piped {
					name = "/dev/stdin"
				}
				// Each thread takes address space, so the cap would otherwise depend on the number of cores.
				j := prepare(t, []string{"GOMAXPROCS=2"}, "sh", "-c", "ulimit -v 3906250 && "+reader.command, binary(t), path)
				message := j.exits(2).printed(regexp.QuoteMeta(name) + `:(?s)(.*)`)
				assertMessage(t, reader.kind+" over "+s.over, message, digits.FindString(s.over))
			})
		}
	}
}

func TestAnOversizedRecordIsRefusedInLittleMemory(t *testing.T) {
	t.Parallel()
	inRelease(t, secondRelease, func(r release) {
		// The file is sparse, and its last line is 8 GiB of NULs.
		require.NoError(r.t, os.Truncate(filepath.Join(r.dir, "runs", "sweep", "requests.jsonl"), 8<<30))
		for _, command := range []string{"rank runs/sweep", "report runs/sweep -o -"} {
			j := prepare(r.t, []string{"GOMAXPROCS=2"}, "sh", "-c", `ulimit -v 3906250 && "$0" `+command, binary(r.t))
			j.Dir = r.dir
			assertMessage(r.t, "a record over 512 MiB", j.exits(2).printed(`(?s)requests\.jsonl\S*(.*)`), "512 MiB")
		}
	})
}
