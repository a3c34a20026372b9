package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/livetest"
)

func TestLiveOnlyAnUnlistedBreakFailsTheAPICheck(t *testing.T) {
	t.Parallel()
	git, repository := livetest.Program(t, "git"), t.TempDir()
	apidiff, err := exec.Command("go", "tool", "-n", "apidiff").Output()
	require.NoError(t, err)
	put := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(repository, name), []byte(text), 0o600))
	}
	put("go.mod", "module example.com/m\n")
	prepare(t, nil, git, "-C", repository, "init", "-q").exits(0)
	for _, release := range [][2]string{{"first", "const A = 1"}, {"second", "const A, B = 1, 2"}} {
		put("m.go", "package m\n"+release[1])
		for _, args := range []string{"add -A", "-c user.name=test -c user.email=test@example.com commit -qm release", "tag " + release[0]} {
			prepare(t, nil, git, append([]string{"-C", repository}, strings.Fields(args)...)...).exits(0)
		}
	}

	const listed = "- `B: removed`. Use A in its place.\n"
	for _, tc := range []struct{ name, source, changelog, unlisted string }{
		{"an addition", "const A, B, C = 1, 2, 3", "", ""},
		{"a listed break", "const A = 1", listed, ""},
		{"an unlisted break of the second release", "const A = 1", "", "- B: removed"},
		{"a break with no upgrade step", "const A = 1", "- `B: removed`.\n", "- B: removed"},
		{"another break than the listed one", "const A, B = 1, 3", listed, "- B: value changed from 2 to 3"},
		{"an unlisted break beside a listed one", "", listed, "- A: removed"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			put("m.go", "package m\n"+tc.source)
			put("CHANGELOG.md", tc.changelog)
			j := prepare(t, nil, filepath.Join(root(t), ".ci", "api"), strings.TrimSpace(string(apidiff)), "first", "second")
			j.Dir = repository
			if tc.unlisted == "" {
				j.exits(0)
				return
			}
			assert.Contains(t, j.exits(1).text(), tc.unlisted)
		})
	}
	missing := prepare(t, nil, filepath.Join(root(t), ".ci", "api"), strings.TrimSpace(string(apidiff)), "third")
	missing.Dir = repository
	assert.Error(t, missing.Run(), "a release that git does not have")
}
