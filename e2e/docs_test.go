package e2e_test

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/livetest"
)

func manual(t testing.TB) []string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(root(t), "docs", "*.md"))
	require.NoError(t, err)
	return append([]string{filepath.Join(root(t), "README.md"), filepath.Join(root(t), "CONTRIBUTING.md")}, pages...)
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// codeBlocks returns the fenced blocks of one language.
func codeBlocks(t testing.TB, page, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(read(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// anchors returns the names under which GitHub links to the headings of a page.
func anchors(t testing.TB, page string) (names []string) {
	t.Helper()
	punctuation := regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestTheStepsForContributorsNameFilesThatExist(t *testing.T) {
	t.Parallel()
	steps := read(t, filepath.Join(root(t), "CONTRIBUTING.md"))
	paths := regexp.MustCompile("`([\\w.]+/[\\w./]+\\.(?:go|yml))`").FindAllStringSubmatch(steps, -1)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		assert.FileExists(t, filepath.Join(root(t), path[1]))
	}
}

func TestTheManualNamesOnlyWhatExists(t *testing.T) {
	t.Parallel()
	settings, readme := read(t, filepath.Join(root(t), "docs", "settings.md")), read(t, filepath.Join(root(t), "README.md"))
	makefile := read(t, filepath.Join(root(t), "Makefile"))
	for _, page := range manual(t) {
		name, err := filepath.Rel(root(t), page)
		require.NoError(t, err)
		text := read(t, page)
		if name != "README.md" {
			assert.Contains(t, readme, "("+filepath.ToSlash(name)+")", "the README lists every page")
		}
		for _, variable := range regexp.MustCompile(`SLOBENCH_[A-Z0-9_]*[A-Z0-9]`).FindAllString(text, -1) {
			assert.True(t, strings.Contains(settings, "`"+variable+"`"), "%s names %s", name, variable)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			if _, err := os.Stat(target); assert.NoError(t, err, name) && link[2] != "" {
				assert.Contains(t, anchors(t, target), link[2], "%s links to a heading of %s", name, filepath.Base(target))
			}
		}
		for _, target := range regexp.MustCompile("(?m)(?:^|`|\\$ )make ([a-z]+)").FindAllStringSubmatch(text, -1) {
			assert.True(t, strings.Contains(makefile, "\n"+target[1]+":"), "%s names make %s", name, target[1])
		}
		for _, command := range regexp.MustCompile("(?m)(?:`|^\\$ (?:\\S+ )*?)slobench ([a-z][a-z-]+)([^`\n]*)").FindAllStringSubmatch(text, -1) {
			help := slobench(t, nil, command[1], "--help").exits(0).text()
			for _, flag := range regexp.MustCompile(`--[a-z0-9-]+`).FindAllString(command[2], -1) {
				assert.Contains(t, help, flag, name)
			}
		}
	}
}

// The sh blocks of a page run in order, in a copy of the checkout, with stand-ins for the reader's servers and files.
// The console blocks need other hardware or programs, or take long, and get only the checks above.
func TestLiveTheCommandsInTheManual(t *testing.T) {
	shell, checkout := livetest.Program(t, "sh"), copyOfCheckout(t)
	stageReadersFiles(t, checkout)
	hasNoTokenLimits := regexp.MustCompile(`embeddings|Generation|ServerTimings|slobench (rank|import)`)
	for _, page := range manual(t) {
		blocks := codeBlocks(t, page, "sh")
		if len(blocks) == 0 {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(checkout)))
			servers := strings.NewReplacer(
				"http://localhost:8000", simulator(t, sim.Config{}).URL,
				"http://localhost:8001", simulator(t, sim.Config{}).URL,
				"SLOBENCH_RATES=3,6,12 ", "SLOBENCH_RATES=3,6,12 SLOBENCH_REQUESTS=8 ", // 64 would take most of a minute
				"go test -run Sweep\nmake test\n", "SLOBENCH_REQUESTS=32 go test -run Sweep\n", // CI has run make test
				"SLOBENCH_TRACE=", playedOnce+" SLOBENCH_TRACE=",
				// No verdict may depend on this machine's speed.
				"SLOBENCH_E2E_SLO=2s ", "SLOBENCH_E2E_SLO=5m ",
				"make compare BASE=results/v1 ", "SLOBENCH_THRESHOLDS=default=off,ttft-p50=10000% make compare BASE=results/v1 ",
			)
			for _, block := range blocks {
				path := "PATH=" + filepath.Dir(binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
				variables := with(asReleased, path, "SLOBENCH_OUT=")
				if !hasNoTokenLimits.MatchString(block) {
					variables = with(variables, loose...)
				}
				j := prepare(t, variables, shell, "-ec", servers.Replace(block))
				j.Dir = dir
				j.exits(0)
			}
		})
	}
}

func TestTheReusableWorkflowRunsTheCommitThatItsCallerPinned(t *testing.T) {
	workflow := read(t, filepath.Join(root(t), ".github", "workflows", "gate.yml"))
	assert.Regexp(t, `(?m)^ +ref: .*job\.workflow_sha`, workflow)
	assert.NotRegexp(t, `(?m)^ +(ref|default): +main$`, workflow)
}
