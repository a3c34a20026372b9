package settings

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// A Phase is one part of a scenario: its traffic, what is done to the server as it begins, and what is asked of the server.
type Phase struct {
	Name  string `json:"name"`
	Place string `json:"-"` // the file and the line, if it was read from one
	traffic.Phase
	SLO slo.SLO `json:"slo"`
	// Optional says that the SLO need not hold. The limits below still must.
	Optional bool   `json:"optional,omitempty"`
	Action   Action `json:"action,omitzero"`

	MaxOutage time.Duration `json:"max_outage_ns,omitempty"`
	MaxCut    *int          `json:"max_cut,omitempty"` // streams that may break
	// RecoverWithin is the time into the phase from which the SLO must hold.
	RecoverWithin time.Duration `json:"recover_within_ns,omitempty"`
	// Soak says that neither the server's memory nor its latency may keep growing.
	Soak bool `json:"soak,omitempty"`

	// These say that the time which the server took to start is added to Duration, and to RecoverWithin.
	DurationAfterStartup bool `json:"duration_after_startup,omitempty"`
	RecoveryAfterStartup bool `json:"recovery_after_startup,omitempty"`
}

// An Action is what is done as a phase begins. At most one of Command, Func and Server is set.
type Action struct {
	Command []string                    `json:"-"` // no shell sees it
	Dir     string                      `json:"-"` // where it runs; empty for this process's
	Func    func(context.Context) error `json:"-"`
	Server  ServerAction                `json:"server,omitempty"`
	// Shown is the action for people, without secrets. It is empty if the phase has none.
	Shown string `json:"shown,omitempty"`
}

// A ServerAction is done to a server that the run has started.
type ServerAction string

// The actions.
const (
	Stop    ServerAction = "stop"    // ask it to end
	Kill    ServerAction = "kill"    // end it at once
	Start   ServerAction = "start"   // start it again, at the same address
	Restart ServerAction = "restart" // stop it, and then start it
)

// OnServer returns the action of some name.
func OnServer(name string) (Action, error) {
	if !slices.Contains([]ServerAction{Stop, Kill, Start, Restart}, ServerAction(name)) {
		return Action{}, fmt.Errorf("%.40q is not one of stop, kill, start and restart", name)
	}
	return Action{Server: ServerAction(name), Shown: name + " the server"}, nil
}

// leaveDown reports whether the actions of some phases leave the server stopped.
func leaveDown(phases []Phase) (down bool) {
	for _, p := range phases {
		if action := p.Action.Server; action != "" {
			down = action == Stop || action == Kill
		}
	}
	return down
}

// Fault returns an error that names p, which follows so many phases.
func (p Phase) Fault(earlier int, cause error) error {
	err := fmt.Errorf("phase %d, %.64q: %w", earlier+1, p.Name, cause)
	if p.Place != "" {
		err = fmt.Errorf("%s: %w", p.Place, err)
	}
	return err
}

// Acts reports whether p has an action.
func (p Phase) Acts() bool { return p.Action.Shown != "" }

func (p Phase) canFail() bool {
	return !p.Optional || p.MaxOutage > 0 || p.MaxCut != nil || p.Cancel > 0 || p.Soak
}

// Limits on a scenario.
const (
	MostPhases     = 1000
	longestPhase   = 30 * 24 * time.Hour
	fewestCancels  = 8
	mostCancelled  = 0.95
	shortestOutage = 250 * time.Millisecond // a record keeps no shorter pause
)

var phaseName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.=+-]{0,63}$`)

// Check returns what is wrong with p, as the phase that follows some others.
func (p Phase) Check(earlier []Phase) error {
	arrivals := p.Arrivals()
	for _, other := range earlier {
		arrivals += other.Arrivals()
	}
	switch rates := p.Rate + p.FinalRate; {
	case len(earlier) >= MostPhases:
		return fmt.Errorf("a scenario has at most %d phases", MostPhases)
	case !phaseName.MatchString(p.Name):
		return errors.New("a phase needs a name for its subtest: up to 64 letters, digits and the signs _ . = + -, without spaces")
	case slices.ContainsFunc(earlier, func(other Phase) bool { return other.Name == p.Name }):
		return errors.New("an earlier phase has the same name")
	case !(rates > 0) || math.IsInf(rates, 0) || min(p.Rate, p.FinalRate) < 0:
		return errors.New("it needs a rate above 0, or a ramp between two rates")
	case p.Duration <= 0 || p.Duration > longestPhase:
		return errors.New("it needs a duration above 0, of at most 30 days")
	case arrivals > traffic.MaxRequests:
		return fmt.Errorf("it brings the scenario to more than the limit of %d requests", traffic.MaxRequests)
	case !(p.Cancel >= 0 && p.Cancel <= mostCancelled):
		return errors.New("it may cancel from 0 to 95% of its requests, since the others must show that the SLO holds")
	case p.Cancel > 0 && p.Cancel*float64(p.Arrivals()) < fewestCancels:
		return fmt.Errorf("it must cancel at least %d requests to show that they are let go: lengthen it, or raise its rate", fewestCancels)
	case p.Action.Server == Start && !leaveDown(earlier):
		return errors.New("it cannot start a server that is running: restart it, or stop or kill it in an earlier phase")
	case p.Action.Server != Start && p.Action.Server != "" && leaveDown(earlier):
		return fmt.Errorf("it cannot %s a server that an earlier phase has ended: start it first", p.Action.Server)
	}
	return p.checkLimits()
}

func (p Phase) checkLimits() error {
	switch {
	case p.MaxOutage != 0 && p.MaxOutage < shortestOutage:
		return fmt.Errorf("its limit on an outage is below %v, the shortest that is measured", shortestOutage)
	case p.MaxCut != nil && *p.MaxCut < 0:
		return errors.New("its limit on cut streams is negative")
	case p.RecoverWithin < 0 || p.RecoverWithin >= p.Duration || p.RecoveryAfterStartup && !p.DurationAfterStartup:
		return errors.New("it must last longer than the time that it has to recover, to show that the SLO holds from then on")
	case p.RecoverWithin > 0 && p.Optional:
		return errors.New("it cannot both be optional and have to recover")
	case p.Soak && p.Ramps():
		return errors.New("a soak needs one rate, since a ramp changes memory and latency by itself")
	}
	return nil
}

// NoMemory is the [Settings.MemoryMetric] with which the server's memory is not followed, so that a soak judges latency alone.
const NoMemory = "none"
