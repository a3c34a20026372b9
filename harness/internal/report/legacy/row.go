package legacy

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"runtime"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Labels are the cells of the row that are not figures.
type Labels struct{ Date, HostCPU, Deployment, ImageTag, ModelFile, Notes string }

// detect fills in the empty labels from the run, and adds to the notes what a row copied on its own must still say.
func (t *trial) detect(given Labels, l *load) Labels {
	d := given
	d.Date = cmp.Or(d.Date, t.started(l).Format(time.DateOnly))
	d.ImageTag = cmp.Or(d.ImageTag, t.run.Settings.Label)
	if s := t.config.Server; s != nil {
		d.Deployment = cmp.Or(d.Deployment, s.Kind)
		d.ImageTag = cmp.Or(d.ImageTag, s.Version)
		d.ModelFile = cmp.Or(d.ModelFile, s.ModelFile, s.Model)
		if d.HostCPU == "" && !t.simulated() && onLoopback(s.URL) && t.couldBeThisMachine() {
			d.HostCPU = cpuName()
		}
	}
	if t.simulated() {
		d.Notes = strings.TrimSuffix("simulated; "+d.Notes, "; ")
	}
	return d
}

// cpuName returns the model of this machine's processor, or "" if that is unknown.
func cpuName() string { return strings.Join(strings.Fields(cpuid.CPU.BrandName), " ") }

func onLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // the zero address is no loopback
	return ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

// couldBeThisMachine compares all that a run records of its client, which does not name its CPU.
func (t *trial) couldBeThisMachine() bool {
	c := t.run.Client
	return c.OS == runtime.GOOS && c.Arch == runtime.GOARCH && c.CPUs == runtime.NumCPU()
}

// row returns the line of the old script's table. It is a format, and must not be reworded.
func (l Labels) row(s *timingsSum) string {
	cell := func(label string) string { return plain.Markdown(cmp.Or(label, "unknown")) }
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %.2f | %.2f-%.2f | %.2f | %.1f ms | %s |",
		cell(l.Date), cell(l.HostCPU), cell(l.Deployment), cell(l.ImageTag), cell(l.ModelFile),
		s.Mean.GenerationRate, s.Slowest, s.Fastest, s.Mean.PromptRate, s.Mean.GenerationMs, plain.Markdown(l.Notes))
}
