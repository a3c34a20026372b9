package accuracy

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkScaleSoak soaks the simulator at 50 requests a second in virtual time, and then has the report written again.
// The first process also holds the simulator.
func BenchmarkScaleSoak(b *testing.B) {
	l, program := newLab(b), filepath.Join(b.TempDir(), "session.test")
	build := exec.CommandContext(b.Context(), "go", "test", "-vet=off", "-c", "-o", program, "../../harness/internal/session")
	out, err := build.CombinedOutput()
	require.NoError(b, err, "%s", out)
	var results table
	for _, length := range []string{"48m", "8h"} {
		b.Run("length="+length, func(b *testing.B) {
			dir, collections := b.TempDir(), new(bytes.Buffer)
			cmd := command(b, "sh", "-c", `exec "$0" -test.run ALongSoakInVirtualTime 2>&1`, program)
			cmd.Env, cmd.Stdout = append(cmd.Env, "SOAK_LENGTH="+length, "SOAK_OUT="+dir, "GODEBUG=gctrace=1", "GOGC="), collections
			soak := l.run(b, cmd, nil, passed)
			heap := 0
			for _, match := range regexp.MustCompile(`\d+->(\d+)->\d+ MB`).FindAllStringSubmatch(collections.String(), -1) {
				size, _ := strconv.Atoi(match[1])
				heap = max(heap, size)
			}
			files, err := filepath.Glob(filepath.Join(dir, "*", "*"))
			require.NoError(b, err)
			disk := 0.0
			for _, file := range files {
				info, err := os.Stat(file)
				require.NoError(b, err)
				disk += float64(info.Size()) / 1e6
			}
			report := l.run(b, command(b, l.slobench, "report", dir), nil, passed)
			results.add(b, []figure{
				{"cpu-s", "%.0f", soak.cpu.Seconds()},
				{"heap-MB", "%.0f", megabytes(1024 * float64(heap))},
				{"peak-MB", "%.0f", soak.memory},
				{"disk-MB", "%.0f", disk},
				{"report-cpu-s", "%.0f", report.cpu.Seconds()},
				{"report-peak-MB", "%.0f", report.memory},
			}, "")
		})
	}
	fmt.Println(&results)
}
