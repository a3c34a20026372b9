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
	put := func(t *testing.T, name, text string) {
		path := filepath.Join(repository, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	check := func(t *testing.T, releases ...string) *job {
		j := prepare(t, nil, filepath.Join(root(t), ".ci", "api"), append([]string{strings.TrimSpace(string(apidiff))}, releases...)...)
		j.Dir = repository
		return j
	}

	const (
		own   = "type T struct{ X int }; func F(T) {}; "
		alias = `import "example.com/m/internal/q"; type T = q.T; `
		moved = "type T struct{ X int }"
	)
	put(t, "go.mod", "module example.com/m\ngo 1.26\n")
	prepare(t, nil, git, "-C", repository, "init", "-q").exits(0)
	for _, release := range [][2]string{{"first", "const A = 1"}, {"second", "const A, B = 1, 2"}} {
		put(t, "p/p.go", "package p\n"+own+release[1])
		for _, args := range []string{"add -A", "-c user.name=test -c user.email=test@example.com commit -qm release", "tag " + release[0]} {
			prepare(t, nil, git, append([]string{"-C", repository}, strings.Fields(args)...)...).exits(0)
		}
	}

	const listed = "- `./p.B: removed`. Use A in its place.\n"
	for _, tc := range []struct{ name, source, internal, changelog, unlisted string }{
		{name: "an addition", source: own + "const A, B, C = 1, 2, 3"},
		{name: "a listed break", source: own + "const A = 1", changelog: listed},
		{name: "an unlisted break of the second release", source: own + "const A = 1", unlisted: "./p.B"},
		{name: "a break with no upgrade step", source: own + "const A = 1", changelog: "- `./p.B: removed`.\n", unlisted: "./p.B"},
		{name: "another break than the listed one", source: own + "const A, B = 1, 3", changelog: listed, unlisted: "./p.B"},
		{name: "an unlisted break beside a listed one", source: own, changelog: listed, unlisted: "./p.A"},
		{name: "a type moves behind an alias", source: alias + "func F(T) {}; const A, B = 1, 2", internal: moved},
		{name: "a moved type loses a field", source: alias + "func F(T) {}; const A, B = 1, 2", internal: "type T struct{}", unlisted: "./p.T.X"},
		{name: "a function of a moved type changes", source: alias + "func F(*T) {}; const A, B = 1, 2", internal: moved, unlisted: "./p.F"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			put(t, "p/p.go", "package p\n"+tc.source)
			put(t, "internal/q/q.go", "package q\n"+tc.internal)
			put(t, "CHANGELOG.md", tc.changelog)
			j := check(t, "first", "second")
			if tc.unlisted == "" {
				j.exits(0)
				return
			}
			assert.Contains(t, j.exits(1).text(), "- "+tc.unlisted+": ")
		})
	}
	assert.Error(t, check(t, "third").Run(), "a release that git does not have")
}
