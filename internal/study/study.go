// Package study sizes the seeded simulations that measure slobench's statistics.
//
// Such a test is named TestStudy*. If it is long, "make test" runs it on a few seeds,
// and "make studies" sets STUDIES=1 to run it on all of them.
package study

import "os"

// Size returns full if STUDIES=1, and otherwise short.
func Size[T any](short, full T) T {
	if os.Getenv("STUDIES") == "1" {
		return full
	}
	return short
}
