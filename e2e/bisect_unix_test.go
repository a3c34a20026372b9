//go:build unix

package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/livetest"
)

// blockWith returns the fenced block of a page that holds some text.
func blockWith(t *testing.T, page, language, text string) string {
	t.Helper()
	blocks := codeBlocks(t, filepath.Join(root(t), "docs", page), language)
	i := slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, text) })
	require.GreaterOrEqual(t, i, 0, text)
	return blocks[i]
}

func TestLiveTheManualsBisectionNamesTheBadCommit(t *testing.T) {
	livetest.Program(t, "git")
	livetest.Program(t, "make")
	checkout := filepath.Join(t.TempDir(), "checkout")
	require.NoError(t, os.Mkdir(checkout, 0o700))
	put := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(checkout, name), []byte(content), 0o600))
	}
	variables := []string{
		"PATH=" + filepath.Dir(binary(t)) + ":" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null",
		"SLOBENCH_CONCURRENCY=2", "SLOBENCH_REQUESTS=2", "SLOBENCH_TRIALS=3", "SLOBENCH_INPUT_TOKENS=32", "SLOBENCH_OUTPUT_TOKENS=32",
		"SLOBENCH_THRESHOLDS=default=off,ttft-p50=10000%", // only the outputs decide, whatever this machine's speed
	}
	shell := func(script string, more ...string) *job {
		j := prepare(t, with(variables, more...), "sh", "-ec", script)
		j.Dir = checkout
		return j
	}
	put("../bisect.yaml", blockWith(t, "plans.md", "yaml", "{env:OLD_DIR}"))
	put("../bisect.sh", blockWith(t, "plans.md", "bash", "exit 125"))
	put("Makefile", "all:\n\tsh -n server.sh\n\tmkdir -p build\n\tinstall server.sh build/server\n")
	shell("git init -q -b main; git config user.name test; git config user.email test@example.com; git add Makefile").exits(0)
	const serve = `exec slobench sim --addr "127.0.0.1:$2" --step-time 100us`
	for _, commit := range [][2]string{
		{"v1.0", serve}, {"harmless", serve}, {"crashes", "exit 1"}, {"unbuildable", "if"}, {"mended", serve},
		{"garbles", serve + " --fault garbage"}, {"later", serve + " --fault garbage"},
	} {
		put("server.sh", "#!/bin/sh\n# "+commit[0]+"\n"+commit[1]+"\n")
		shell("git add server.sh; git commit -qm " + commit[0] + "; git tag " + commit[0]).exits(0)
	}

	search := shell(blockWith(t, "plans.md", "bash", "git bisect start")).exits(0)
	log := shell("git bisect log").exits(0).text()
	assert.Regexp(t, `(?m)^# first bad commit: \S+ garbles$`, log, search.text())
	assert.Regexp(t, `(?m)^# skip: \S+ unbuildable$`, log)

	shell("git bisect reset; git checkout crashes; sh ../bisect.sh").exits(125)
	shell("git checkout mended; sh ../bisect.sh", "SLOBENCH_DRY_RUN=1").exits(125) // which is undecided
	refused := shell("git bisect start main mended; git bisect run sh ../bisect.sh || git bisect log", "SLOBENCH_REQUESTS=none").exits(0)
	assert.Contains(t, refused.text(), "git bisect start")
	assert.NotRegexp(t, `(?m)^git bisect (good|bad|skip)`, refused.text(), "a refusal marks no commit")
}
