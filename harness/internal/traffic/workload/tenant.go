package workload

import (
	"cmp"
	"net/textproto"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Credentials are the key and the headers that a class sends over the run's. Both are secret.
type Credentials struct {
	APIKey  string
	Headers textproto.MIMEHeader
}

// Destination returns where c's requests go.
func (c Class) Destination() Destination {
	to := Destination{API: c.API, Model: c.Model}
	if c.APIKey != "" || len(c.Headers) > 0 {
		to.Tenant = cmp.Or(c.Name, "default")
	}
	return to
}

// Beside returns the arrivals a second of the classes that have a rate of their own.
func Beside(classes []Class) float64 {
	return lo.SumBy(classes, func(c Class) float64 { return c.Rate })
}

// OwnRates names those classes with their rates, such as "batch at 2/s". It is empty if there are none.
func OwnRates(classes []Class) string {
	return plain.List(lo.FilterMap(classes, func(c Class, _ int) (string, bool) { return c.ownRate(), c.Rate > 0 }))
}

// ownRate is part of [Traits.Description], a format that must not be reworded.
func (c Class) ownRate() string { return c.Name + " at " + plain.Number(c.Rate) + "/s" }

// At returns a source as an open loop draws from it: the classes with a weight share a rate, and the others keep their own.
// Until then, those have the default weight.
func At(source Source, rate float64) Source {
	switch s := source.(type) {
	case edited:
		s.source = At(s.source, rate)
		return s
	case *Mix:
		if s.rated > 0 {
			paced := *s
			paced.rate = &rate
			return &paced
		}
	}
	return source
}

// share returns the part of the arrivals that a class has, and what all parts add up to.
func (m *Mix) share(c Class) (part, whole float64) {
	switch {
	case m.rate == nil:
		return cmp.Or(c.Weight, 1), m.weight + float64(m.rated)
	case c.Rate > 0:
		return c.Rate, *m.rate + m.beside
	}
	return *m.rate * cmp.Or(c.Weight, 1) / m.weight, *m.rate + m.beside
}
