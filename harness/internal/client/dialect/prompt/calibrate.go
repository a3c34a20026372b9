package prompt

import (
	"math"
	"slices"
	"strings"
)

// candidates are so common that almost any tokenizer has a token for each, led by a space.
const candidates = `the of and to in is you that it he was for on are as with his they at be this have from
or one had by word but not what all were we when your can said there use an each which she do how their if
will up other about out many then them these so some her would make like him into time has look two more
write go see number no way could people my than first water been call who oil its now find long down day
did get come made may part over new sound take only little work know place year live me back give most very
after thing our just name good man`

// Uncalibrated returns words on the assumption that each is one token and the server adds none.
func Uncalibrated() Words { return Words{list: strings.Fields(candidates), cost: 1} }

const (
	enoughWords = 32 // for prompts that share no more than a token or two by chance
	fewestWords = 8
	mostCounts  = 12 // spent on looking for them
)

// Calibrate finds words that the server counts as one token each, and what it
// adds to them. That takes two counts where all candidates qualify, as with real models.
func Calibrate(count func(text string) (int, error)) (Words, error) {
	all := strings.Fields(candidates)
	c := calibration{count: count, lead: all[0], budget: mostCounts}
	c.base = c.countWords([]string{c.lead})
	c.sift(all, c.cost(all))
	if len(c.singles) < fewestWords || len(c.singles) < len(all) && !c.confirmed(len(all)) {
		// A tokenizer of bytes or fragments. Words of one length come closest to one cost.
		list := slices.DeleteFunc(all, func(word string) bool { return len(word) != len(c.lead) })
		cost := float64(c.cost(list)) / float64(len(list))
		if cost < 0.1 { // the count does not follow the prompt
			return Uncalibrated(), c.err
		}
		return Words{list: list, cost: cost, Overhead: max(0, c.base-int(math.Round(cost)))}, c.err
	}
	if c.singles[0] != c.lead {
		c.base = c.countWords(c.singles[:1])
	}
	return Words{list: c.singles, cost: 1, Overhead: max(0, c.base-1), Exact: true}, c.err
}

// calibration keeps its first error, after which it asks for no more counts.
type calibration struct {
	count   func(text string) (int, error) // the server's, for a prompt of one message
	lead    string                         // opens every text, because a first word can be counted differently
	base    int                            // the count of lead alone
	budget  int
	singles []string
	err     error
}

func (c *calibration) countWords(words []string) (n int) {
	if c.err == nil {
		n, c.err = c.count(" " + strings.Join(words, " "))
	}
	return n
}

func (c *calibration) cost(words []string) int {
	return c.countWords(append([]string{c.lead}, words...)) - c.base
}

// confirmed counts n of the words found, in case a count is no sum of its words.
func (c *calibration) confirmed(n int) bool {
	return c.cost(slices.Repeat(c.singles, n/len(c.singles)+1)[:n]) == n
}

// sift collects the one-token words by halving. No word costs less than a
// token, so a group that costs as many tokens as it has words has no others.
func (c *calibration) sift(words []string, cost int) {
	if cost == len(words) {
		c.singles = append(c.singles, words...)
		return
	}
	if cost < len(words) || cost >= 2*len(words) || c.budget == 0 || len(c.singles) >= enoughWords {
		return
	}
	c.budget--
	half := len(words) / 2
	left := c.cost(words[:half])
	c.sift(words[:half], left)
	c.sift(words[half:], cost-left)
}
