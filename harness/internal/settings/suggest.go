package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// suggest returns "did you mean …?" with the choice that word may be a slip for, written in format, and otherwise if there is none.
// That is a choice with at most a third of the letters changed, one with the same letters
// in another order, or one that differs only by some whole parts, as TPOT does from TPOT_SLO.
func suggest(word string, choices []string, format, otherwise string) string {
	const slip = 1.0 / 3
	word = strings.ToLower(plain.Clip(word, 64))
	distance := func(choice string) float64 {
		choice = strings.ToLower(choice)
		d := float64(levenshtein.ComputeDistance(word, choice)) / float64(max(len(word), len(choice)))
		switch {
		case within(word, choice) || within(choice, word):
			return min(d/2, slip)
		case slices.Equal(slices.Sorted(slices.Values([]rune(word))), slices.Sorted(slices.Values([]rune(choice)))):
			return d / 2
		}
		return d
	}
	nearest := slices.MinFunc(choices, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	if distance(nearest) <= slip {
		return "did you mean " + fmt.Sprintf(format, nearest) + "?"
	}
	return otherwise
}

// within reports whether every part of a name is a part of another, and they are at least half of those.
func within(name, other string) bool {
	split := func(s string) []string {
		return strings.FieldsFunc(s, func(r rune) bool { return r == '_' || r == '-' })
	}
	few, many := split(name), split(other)
	return 2*len(few) >= len(many) && !slices.ContainsFunc(few, func(part string) bool { return !slices.Contains(many, part) })
}
