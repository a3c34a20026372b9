//go:build unix

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// planBesideServer returns the variable that names a plan, beside which ./server prints its arguments and environment, then runs last.
// Its tests are not parallel: a script cannot be run while another test's fork still holds it open for writing.
func planBesideServer(t *testing.T, plan, last string) string {
	t.Helper()
	path := writeFile(t, "plan.yaml", plan)
	script := "#!/bin/sh\nenv | grep -e SECRET -e VISIBLE\nprintf 'argument %s\\n' \"$@\"\n" + last + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "server"), []byte(script), 0o700))
	return "SLOBENCH_PLAN=" + path
}

func TestSecretsOfALaunchReachNoOutput(t *testing.T) {
	plan, err := os.ReadFile("testdata/launch-secrets.yaml")
	require.NoError(t, err)
	variables := with(tiny, planBesideServer(t, string(plan), "exit 1"), "VISIBLE=inherited", "MINE=SECRET900001",
		"WANDB_API_KEY=SECRET900002", "PIP_INDEX_URL=https://me:SECRET900003@127.0.0.1/simple", "OTEL_HEADERS=x-team=SECRET900004")

	j := slobench(t, variables, "run", "Sweep", "-v").exits(1)
	assert.NotContains(t, j.everythingWritten(), "SECRET")
	assert.Subset(t, strings.Split(j.file("sweep", "logs", "shell.log"), "\n"),
		[]string{"VISIBLE=inherited", "argument --api-key", "argument [redacted]"})

	dry := slobench(t, with(variables, "SLOBENCH_DRY_RUN=1"), "run", "Sweep").exits(3).everythingWritten()
	assert.NotContains(t, dry, "SECRET")
	assert.Contains(t, dry, "sh -c 'HF_TOKEN=[redacted] ./server --port {port} --api-key [redacted]'")
	assert.Contains(t, dry, "--max-num-batched-tokens 8192 --tokenizer org/tokenizer")
}

func TestAPlansVariablesAreShownUnlessTheyAreSecret(t *testing.T) {
	const plan = `{label: {env:COMMIT}, headers: {X-Team: {env:TEAM}}, extra_body: {user: {env:MY_TOKEN}},
  configs: {name: a, launch: {command: [./server, {port}, {env:COMMIT}, {env:MY_TOKEN}, --key, {env:MINE}, {env:TEAM}]}}}`
	server := planBesideServer(t, plan, fmt.Sprintf(`exec %q sim --addr "127.0.0.1:$1"`, binary(t)))
	variables := func(commit, key string) []string {
		return with(tiny, server, "COMMIT="+commit, "MY_TOKEN="+key+"a", "MINE="+key+"b", "TEAM="+key+"c")
	}
	first := slobench(t, variables("4f2a9c1", "SECRET1"), "run", "Smoke").exits(0)
	assert.Contains(t, first.file("smoke", "logs", "a.log"), "argument 4f2a9c1\nargument [redacted]\n")
	assert.Contains(t, parseJSON[struct{ Command string }](t, first.file("smoke", "run.json")).Command, "COMMIT=4f2a9c1 MINE='[redacted]' ")

	resume := []string{"SLOBENCH_OUT=" + first.out, "SLOBENCH_RESUME=1"}
	changed := slobench(t, with(variables("77e01bd", "SECRET1"), resume...), "run", "Smoke").exits(2)
	assert.Contains(t, changed.text(), "4f2a9c1 → 77e01bd")
	rotated := slobench(t, with(variables("4f2a9c1", "SECRET2"), resume...), "run", "Smoke").exits(0)
	assert.NotContains(t, first.everythingWritten()+changed.text()+rotated.text(), "SECRET")
}

func TestResumingComparesALaunchWithoutItsSecrets(t *testing.T) {
	variables := func(key string, slots int) []string {
		const plan = `configs: {name: a, launch: {command: [sh, -c, "HF_TOKEN=%s ./server {port} --slots %d --api-key %[1]sa %[1]sb"]}}`
		return with(tiny, planBesideServer(t, fmt.Sprintf(plan, key, slots), fmt.Sprintf(`exec %q sim --addr "127.0.0.1:$1"`, binary(t))))
	}
	first := slobench(t, variables("SECRET000001", 4), "run", "Smoke").exits(0)
	resume := []string{"SLOBENCH_OUT=" + first.out, "SLOBENCH_RESUME=1"}
	changed := slobench(t, with(variables("SECRET000001", 8), resume...), "run", "Smoke").exits(2)
	assert.Contains(t, changed.text(), "HF_TOKEN=[redacted] ./server {port} --slots 8")
	rotated := slobench(t, with(variables("SECRET000002", 4), resume...), "run", "Smoke").exits(0)
	assert.NotContains(t, first.everythingWritten()+changed.text()+rotated.text(), "SECRET")
}
