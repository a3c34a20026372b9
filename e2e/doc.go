// Package e2e tests slobench from outside, as its users run it: through go test,
// make and the built program, against simulated and real servers.
package e2e
