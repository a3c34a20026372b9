package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/schollz/progressbar/v3"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Console tells the user what a run is doing.
type Console struct {
	Out io.Writer
	// Terminal, if set, is where the progress bar is drawn. Without one, a long load prints a plain line now and then.
	Terminal io.Writer
	// Benchmark makes every line a comment of the benchmark format and leaves
	// out progress, which would split the result lines.
	Benchmark bool
}

const comment = "#  "

// width is how many characters of a line are left for text.
func (c Console) width() int {
	if c.Benchmark {
		return plain.Width - len(comment)
	}
	return plain.Width
}

// Print writes text that is already safe for a terminal, and ends its last line.
func (c Console) Print(text string) {
	for line := range strings.Lines(strings.TrimSuffix(text, "\n") + "\n") {
		if c.Benchmark {
			line = strings.TrimSpace(comment+line) + "\n"
		}
		fmt.Fprint(c.Out, line)
	}
}

// Progress follows one load.
type Progress struct {
	console Console
	load    *result.Load
	label   string
	total   int
	bar     *progressbar.ProgressBar
	printed time.Duration
}

// plainInterval is how often a load shows a sign of life in a log.
// After a while it waits for a part of its time so far, up to longestInterval.
const (
	plainInterval   = 30 * time.Second
	thinning        = 4
	longestInterval = 9 * time.Minute // some CI systems end a job that is silent for ten
)

// Progress starts to follow a load of total requests, or of an unknown number if that is 0.
func (c Console) Progress(run *result.Run, l *result.Load, total int) *Progress {
	p := &Progress{console: c, load: l, label: plain.Line(wording.Label(run, l.Key())), total: total}
	if c.Terminal != nil && !c.Benchmark {
		const spinner = -1
		p.bar = progressbar.NewOptions(cmp.Or(total, spinner),
			progressbar.OptionSetWriter(c.Terminal), progressbar.OptionSetDescription("  "+p.label),
			progressbar.OptionSetWidth(24), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetRenderBlankState(true), progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish())
	}
	return p
}

// Phase says that a phase of a scenario begins, and starts to follow it.
func (c Console) Phase(run *result.Run, l *result.Load) *Progress {
	begins := plain.Time(l.Phase.From.Duration())
	c.Print(plain.Line(fmt.Sprintf("  %s, from %s: %s", wording.Label(run, l.Key()), begins, wording.Phase(run, l))))
	return c.Progress(run, l, 0)
}

// Update shows how many requests have ended, and how many of those missed the SLO.
func (p *Progress) Update(elapsed time.Duration, ended, missed int) {
	switch {
	case p.bar != nil:
		p.bar.Describe(fmt.Sprintf("  %s, %d missed", p.label, missed))
		_ = p.bar.Set(ended) // a terminal that has gone away must not end the run
	case !p.console.Benchmark && elapsed-p.printed >= min(max(plainInterval, p.printed/thinning), longestInterval):
		p.printed = elapsed
		of := ""
		if p.total > 0 {
			of = fmt.Sprintf(" of %d", p.total)
		}
		p.console.Print(fmt.Sprintf("  %s: %d%s requests after %v, %d missed", p.label, ended, of, elapsed.Round(time.Second), missed))
	}
}

// Done replaces the bar with the load's outcome, if there is one to tell. p may be nil.
func (p *Progress) Done() {
	if p == nil {
		return
	}
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	switch s := p.load.Summary; {
	case p.console.Benchmark, p.load.Phase != nil: // its requests may end in later phases
	case p.load.State != result.Completed:
		p.console.Print("  " + p.label + ": stopped")
	case p.load.Use != result.Compared || s.Failed > 0: // a comparison counts whole trials instead
		counts := plain.Each(verdict.Counts(s), func(f result.Finding) string {
			return fmt.Sprintf("%d of %d", f.Count, f.Of) + lo.Ternary(f.Name == "", "", " in "+f.Name)
		})
		line := fmt.Sprintf("  %s: %s met the SLO, in %s", p.label, strings.Join(counts, " and "), plain.Time(p.load.Took().Duration()))
		if p.load.Verdict() == result.Unproven && !p.load.Probe {
			line += "; undecided: " + wording.Briefly(*p.load.Unproven(0))
		}
		p.console.Print(line)
	}
}
