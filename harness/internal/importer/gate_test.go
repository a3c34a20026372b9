package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

func TestTheGateComparesImportedWorkloadsByTheirLengths(t *testing.T) {
	results := map[string]func(tokens int) string{
		"generation": func(tokens int) string {
			return serving(fmt.Sprintf(`"completed": 10, "total_input_tokens": %d, "total_output_tokens": 1000`, 10*tokens))
		},
		"embeddings": func(tokens int) string {
			return fmt.Sprintf(`{"request_count": {"unit": "requests", "avg": 10}, "request_throughput": {"unit": "requests/sec", "avg": 5},
				"request_latency": {"unit": "ms", "avg": 20, "p50": 20}, "input_sequence_length": {"unit": "tokens", "avg": %d}}`, tokens)
		},
		"offline": func(tokens int) string {
			return fmt.Sprintf(`{"elapsed_time": 5, "num_requests": 10, "total_num_tokens": %d, "requests_per_second": 2, "tokens_per_second": %d}`,
				10*tokens, 2*tokens)
		},
	}
	for name, result := range results {
		t.Run(name, func(t *testing.T) {
			file := func(tokens int, workload string) benchfile.File {
				return imported(t, Options{Workload: workload}, result(tokens)).File
			}
			compare := func(base, next benchfile.File) error {
				_, err := gate.Compare([]benchfile.File{base}, next, gate.Options{})
				return err
			}
			require.NotEqual(t, file(1049, "").Config, file(1051, "").Config, "they are rounded apart")
			assert.NoError(t, compare(file(1049, ""), file(1051, "")))
			assert.NoError(t, compare(asReleased(t, file(1049, "")), asReleased(t, file(1051, ""))))
			assert.Error(t, compare(file(1049, ""), file(1400, "")))
			assert.Error(t, compare(file(1049, "chat-1"), file(1049, "chat-2")), "the user says that they differ")
			assert.Error(t, compare(asReleased(t, file(1049, "chat-1")), asReleased(t, file(1049, "chat-2"))))
		})
	}
}

// asReleased stores a file as the releases did, and reads it back.
func asReleased(t *testing.T, f benchfile.File) benchfile.File {
	f.Comments = slices.DeleteFunc(f.Comments, func(c benchfile.Pair) bool { return c == benchfile.WorkloadFromLengths })
	var text strings.Builder
	require.NoError(t, benchfile.Write(&text, f))
	path := filepath.Join(t.TempDir(), benchfile.FileName)
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
	f, err := benchfile.Read(path)
	require.NoError(t, err)
	return f
}
