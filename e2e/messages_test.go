package e2e_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/messagetest"
)

// assertMessage is [messagetest.Assert] for a message that the program printed, however it is wrapped.
func assertMessage(t testing.TB, name, message string, values ...string) {
	t.Helper()
	messagetest.Assert(t, strings.Join(strings.Fields(message), " "), "("+name+") "+strings.Join(values, " … "))
}

// printed returns the first group of a pattern that j's output must match.
func (j *job) printed(pattern string) string {
	j.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(j.text())
	require.NotNil(j.t, match, "no %s in\n%s", pattern, j.text())
	return match[1]
}

// refusal returns the error with which the program ended.
func (j *job) refusal() string {
	j.t.Helper()
	return j.printed(`(?ms)^slobench: (.*)`)
}

// logged returns the first message that one of the users' suites logged.
func (j *job) logged() string {
	j.t.Helper()
	return j.printed(`own_test\.go:\d+: (.*(?:\n {8}.*)*)`)
}

// badInput returns the detail of a run's bad input, which j must also have printed.
func (j *job) badInput(suite string) string {
	j.t.Helper()
	detail := j.finding(suite, "bad_input").Detail
	assert.Positive(j.t, j.told(detail), "%q is not in\n%s", detail, j.text())
	return detail
}

// advice returns the last clause of a message, and so leaves out what it quotes of a server or of the system.
func advice(message string) string {
	return message[strings.LastIndex(message, "; ")+1:]
}
