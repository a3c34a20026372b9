package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// defaultSessionHeader is stored as no name at all, which is also what the runs of earlier releases have.
const defaultSessionHeader = "X-Session-Id"

// takenHeaders mean something else in a request.
var takenHeaders = []string{
	"Authorization", "Connection", "Content-Length", "Content-Type", "Host", "Transfer-Encoding", "User-Agent", "X-Request-Id",
}

// checkSessionHeader returns a header's name as it is stored.
func checkSessionHeader(text string) (string, error) {
	switch name := textproto.CanonicalMIMEHeaderKey(text); {
	case !headerName.MatchString(name):
		return "", errors.New("must be the name of a header, or none")
	case slices.Contains(takenHeaders, name):
		return "", errors.New("names a header that requests need for something else")
	case name == defaultSessionHeader:
		return "", nil
	case name == "None":
		return "none", nil
	default:
		return name, nil
	}
}

// SessionHeaderName returns the header in which each session sends its id, or "" if none does.
func (s Settings) SessionHeaderName() string {
	if s.SessionHeader == "none" {
		return ""
	}
	return cmp.Or(s.SessionHeader, defaultSessionHeader)
}

var replicaEnding = regexp.MustCompile(`(/v1|(/prometheus)?/metrics)?/*$`)

// ReplicaName returns the host and the path of a replica's address, which hold no secret.
func ReplicaName(address string) string {
	u, err := splitURL(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Host) + replicaEnding.ReplaceAllString(u.EscapedPath(), "")
}

// checkReplicas never quotes an address, which may hold credentials.
func (c Config) checkReplicas() error {
	if len(c.Replicas) > 0 && c.Sim != nil {
		return errors.New("the simulator has no replicas: name the balancer's URL too")
	}
	names := plain.Each(c.Replicas, ReplicaName)
	for i, address := range c.Replicas {
		if err := checkURL(address); err != nil {
			return fmt.Errorf("replica %d %w", i+1, err)
		}
		if slices.Contains(names[:i], names[i]) {
			return fmt.Errorf("the replica %s is named twice, so it would be counted twice", names[i])
		}
	}
	return nil
}

// checkFleet checks the replicas of each config, and refuses SLOBENCH_REPLICAS where it belongs to none.
func (s Settings) checkFleet(f *faults) {
	own := s.Named() || s.Given.Servers
	if own && len(s.Replicas) > 0 {
		f.addf("SLOBENCH_REPLICAS is set, but the plan or the test names its own servers: list the replicas there")
	}
	for _, c := range s.Configs {
		if err := c.checkReplicas(); err != nil && own {
			f.addf("the replicas of %s: %w", c.Name, err)
		} else if err != nil {
			f.addf("SLOBENCH_REPLICAS: %w", err)
		}
	}
}

func splitList(text string) []string { return newVariable[[]string]("").split(text) }

// publicList is [PublicURL] for a list. An address that is not valid, or a bare word, may be a piece of a secret with a comma.
func publicList(text string) string {
	addresses := splitList(text)
	if slices.ContainsFunc(addresses, func(address string) bool { return checkURL(address) != nil || !strings.ContainsAny(address, ":.") }) {
		return PublicURL(text)
	}
	return strings.Join(plain.Each(addresses, PublicURL), ",")
}
