//go:build unix

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/internal/livetest"
)

type workflow struct {
	Permissions map[string]string
	Jobs        map[string]struct {
		Permissions map[string]string
		Steps       []struct{ Name, Run, Uses string }
	}
}

func gateWorkflow(t *testing.T) (w workflow) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(read(t, filepath.Join(root(t), ".github", "workflows", "gate.yml"))), &w))
	return w
}

// workflowStep returns a step's script as a runner would start it, in dir.
func workflowStep(t *testing.T, name, dir string, variables ...string) *job {
	t.Helper()
	script := ""
	for _, j := range gateWorkflow(t).Jobs {
		for _, step := range j.Steps {
			if step.Name == name {
				script = step.Run
			}
		}
	}
	require.NotEmpty(t, script, name)
	runner := []string{"RUNNER_TEMP=" + dir, "GITHUB_ENV=" + dir + "/env", "GITHUB_OUTPUT=" + dir + "/output"}
	j := prepare(t, with(runner, variables...), livetest.Program(t, "bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	j.Dir = dir
	return j
}

func TestTheReusableWorkflowAsksOnlyToReadAndPastesNothingIntoScripts(t *testing.T) {
	t.Parallel()
	w := gateWorkflow(t)
	assert.Equal(t, map[string]string{"contents": "read"}, w.Jobs["gate"].Permissions)
	assert.Nil(t, w.Permissions, "the comment would have no more")
	assert.Nil(t, w.Jobs["comment"].Permissions, "a caller that grants less could not start")
	require.Len(t, w.Jobs["comment"].Steps, 1)
	for _, j := range w.Jobs {
		for _, step := range j.Steps {
			assert.NotContains(t, step.Run, "${{", step.Name)
		}
	}
}

func TestLiveTheWorkflowInstallsEachVersion(t *testing.T) {
	const step, odd = "Install both versions", `v2 "$(echo x)"; *`
	dir := t.TempDir()
	workflowStep(t, step, dir, "OLD_VERSION=v1", "NEW_VERSION="+odd, `INSTALL_SCRIPT=printf %s "$VERSION" >"$DIR/version"`).exits(0)
	installed := map[string]string{}
	for line := range strings.Lines(read(t, dir+"/env")) {
		name, folder, _ := strings.Cut(strings.TrimSpace(line), "=")
		installed[name] = read(t, folder+"/version")
	}
	assert.Equal(t, map[string]string{"OLD_DIR": "v1", "NEW_DIR": odd}, installed)

	workflowStep(t, step, dir, "OLD_VERSION=v1", "NEW_VERSION=v2", "INSTALL_SCRIPT=false | cat\ntrue").exits(1)
	missing := workflowStep(t, step, dir, "OLD_VERSION=v1", "NEW_VERSION=", "INSTALL_SCRIPT=true")
	require.Error(t, missing.Run())
	assert.Contains(t, missing.text(), "new-version")
}

func TestLiveTheWorkflowKeepsOneComment(t *testing.T) {
	summaryOf := func(markdown string) string {
		dir := t.TempDir()
		if markdown != "" {
			require.NoError(t, os.MkdirAll(dir+"/slobench-results/regression", 0o700))
			require.NoError(t, os.WriteFile(dir+"/slobench-results/regression/summary.md", []byte(markdown), 0o600))
		}
		workflowStep(t, "Read the summary", dir).exits(0)
		head, rest, _ := strings.Cut(read(t, dir+"/output"), "\n")
		value, ended := strings.CutSuffix(rest, strings.TrimPrefix(head, "markdown<<")+"\n")
		require.True(t, ended)
		return value
	}
	const markdown = "## FAILED `$(echo x)` \"a\"\nEOF\n@file"
	assert.Equal(t, markdown+"\n", summaryOf(markdown))
	assert.Empty(t, summaryOf(""))
	assert.Equal(t, strings.Repeat("| é |\n", 8571), summaryOf(strings.Repeat("| é |\n", 20000)), "whole lines, within a comment's size")

	// This gh lists the comments in IDS, prints what else it is asked, and refuses a request that holds the word in REFUSE.
	dir := t.TempDir()
	const gh = "#!/bin/sh\ncase \"$*\" in *${REFUSE:-nothing}*) exit 1 ;; *--paginate*) printf %s \"$IDS\" ;; *) echo \"$*\" ;; esac\n"
	require.NoError(t, os.WriteFile(dir+"/gh", []byte(gh), 0o700))
	comment := func(variables ...string) string {
		return workflowStep(t, "Comment on the pull request", dir, with([]string{
			"PATH=" + dir + ":" + os.Getenv("PATH"), "GITHUB_API_URL=api", "GITHUB_REPOSITORY=o/r", "NUMBER=7", "ARTIFACT=a", "RESULT=failure",
			"SUMMARY=" + markdown,
		}, variables...)...).exits(0).output.String()
	}
	first := comment()
	assert.Contains(t, first, "POST api/repos/o/r/issues/7/comments ")
	assert.Contains(t, first, " -->\n"+markdown+"\n")
	assert.Equal(t, strings.Replace(first, "POST api/repos/o/r/issues/7/comments", "PATCH api/repos/o/r/issues/comments/41", 1),
		comment("IDS=41\n42\n"))
	assert.NotEqual(t, first, comment("ARTIFACT=b"), "another gate has a comment of its own")
	assert.Regexp(t, `(?s)PATCH.*failure`, comment("IDS=41", "SUMMARY="), "an earlier pass does not stay")
	for _, request := range []string{"paginate", "POST"} {
		assert.Regexp(t, `^::warning::.*\n$`, comment("REFUSE="+request))
	}
}
