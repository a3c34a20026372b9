package verdict_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVerdictNeedsNoHTTP(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "./...").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(out))
	require.Contains(t, packages, "github.com/slobench/slobench/harness/internal/settings")
	require.NotContains(t, packages, "net/http")
	require.NotContains(t, string(out), "gopsutil")
}
