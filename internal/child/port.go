package child

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
)

const (
	lowestPort = 1024 // those below need privileges
	// portCeiling is below the usual ephemeral ranges by more than the 10,000
	// that SGLang adds to its port to get another.
	portCeiling = 22000
	portTries   = 100
)

// FreePort finds a port that is likely to stay free. A server may bind it only
// minutes later, when it has loaded its model, and meanwhile the system can
// give any ephemeral port to another socket, even to one of the server's own.
func FreePort() (string, error) {
	ephemeral := portCeiling
	if text, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range"); err == nil {
		_, _ = fmt.Sscan(string(text), &ephemeral) // leaves it alone if it fails
	}
	return freePortBelow(min(ephemeral, portCeiling))
}

// freePortBelow draws at random, so that runs on one machine do not all choose
// the same port. Where none is to be had below the limit, the system chooses.
func freePortBelow(limit int) (string, error) {
	if first := max(lowestPort, limit/2); first < limit {
		for range portTries {
			if port, err := tryPort(first + rand.N(limit-first)); err == nil {
				return port, nil
			}
		}
	}
	return tryPort(0)
}

func tryPort(port int) (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}
