package prompt

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

type segments = []workload.Segment

func spell(t *testing.T, ids IDs, s segments) (list []int) {
	require.NoError(t, json.Unmarshal(ids.Append(nil, s), &list))
	return list
}

func TestIDsAreOrdinaryTokens(t *testing.T) {
	for name, tc := range map[string]struct{ vocabulary, lowest, highest int }{
		"unknown": {0, 1300, 31000}, "large": {151936, 1300, 31000}, "tiny": {1146, 262, 1145},
	} {
		ids := SafeIDs(tc.vocabulary)
		list := spell(t, ids, segments{{Seed: 1 << 63, Tokens: 4999}, ids.Highest()})
		assert.Len(t, list, 5000, name)
		assert.GreaterOrEqual(t, slices.Min(list), tc.lowest, name)
		assert.LessOrEqual(t, slices.Max(list), tc.highest, name)
		assert.Equal(t, slices.Max(list), list[4999], name)
	}
	assert.Equal(t, []int{0, 0, 0}, spell(t, SafeIDs(0), segments{{Tokens: 3, Repeat: true}}))
}

func TestSeedsFixPrefixes(t *testing.T) {
	for name, appendTo := range map[string]func([]byte, segments) []byte{"ids": SafeIDs(0).Append, "words": Uncalibrated().Append} {
		tokens := func(s ...workload.Segment) []string {
			return strings.FieldsFunc(string(appendTo(nil, s)), func(r rune) bool { return strings.ContainsRune("[, ]", r) })
		}
		long := tokens(workload.Segment{Seed: 5, Tokens: 100})
		assert.Equal(t, long[:60], tokens(workload.Segment{Seed: 5, Tokens: 60}, workload.Segment{Seed: 9, Tokens: 9})[:60], name)
		next := tokens(workload.Segment{Seed: 6, Tokens: 100})
		assert.NotEqual(t, long[0], next[0], name)
		assert.NotEqual(t, long[1:4], next[1:4], name)
	}
}

func TestShortenSparesEachFirstToken(t *testing.T) {
	whole := segments{{Tokens: 512}, {Tokens: 5}}
	assert.Equal(t, segments{{Tokens: 512}, {Tokens: 2}}, Shorten(whole, 3))
	assert.Equal(t, segments{{Tokens: 496}, {Tokens: 1}}, Shorten(whole, 20))
	assert.Equal(t, segments{{Tokens: 1}, {Tokens: 1}}, Shorten(whole, 999))
	assert.Equal(t, 517, Tokens(whole), "the caller's segments are untouched")
}

func TestCalibratedPromptsHaveTheAskedLength(t *testing.T) {
	const template = 21
	splitting := func(split ...string) func(string) int {
		return func(text string) (n int) {
			for word := range strings.FieldsSeq(text) {
				n++
				if slices.Contains(split, word) {
					n += 2
				}
			}
			return n
		}
	}
	for name, tc := range map[string]struct {
		tokenize  func(string) int
		exact     bool
		maxCounts int
	}{
		"every word is a token":  {splitting(), true, 2},
		"some words are split":   {splitting("you", "word", "oil", "water"), true, 4 + mostCounts},
		"the first word is too":  {splitting("the"), true, 4 + mostCounts},
		"a token is a byte":      {func(text string) int { return len(text) }, false, 3},
		"a token is three bytes": {func(text string) int { return len(text) / 3 }, false, 4 + mostCounts},
	} {
		t.Run(name, func(t *testing.T) {
			counts := 0
			words, err := Calibrate(func(text string) (int, error) {
				counts++
				return template + tc.tokenize(text), nil
			})
			require.NoError(t, err)
			assert.LessOrEqual(t, counts, tc.maxCounts)
			assert.Equal(t, tc.exact, words.Exact)
			for _, asked := range []int{32, 127, 2048, 30000} {
				text := words.Append(nil, Shorten(segments{{Seed: 1, Tokens: 10}, {Seed: 2, Tokens: asked - 10}}, words.Overhead))
				slack := max(2, asked/100)
				if tc.exact {
					slack = 0
				}
				assert.InDelta(t, asked, template+tc.tokenize(string(text)), float64(slack))
			}
		})
	}
}

func TestCalibrationWithoutUsefulCounts(t *testing.T) {
	words, err := Calibrate(func(string) (int, error) { return 10, nil })
	require.NoError(t, err)
	assert.Equal(t, Uncalibrated(), words)

	_, err = Calibrate(func(string) (int, error) { return 0, errors.ErrUnsupported })
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}
