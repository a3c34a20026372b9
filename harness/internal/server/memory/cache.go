package memory

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

var cacheRAM = regexp.MustCompile(`\s(?:LLAMA_ARG_CACHE_RAM=|--cache[-_]ram\s+|-cram\s+)(-?\d+)`)

// PromptCache returns the most bytes of prompts that llama-server keeps in host memory, given its variables and then its arguments.
// With a small model, it takes many hours to fill them.
func PromptCache(words []string) float64 {
	mebibytes := 8192.0
	for _, match := range cacheRAM.FindAllStringSubmatch(" "+strings.Join(words, " "), -1) {
		mebibytes, _ = strconv.ParseFloat(match[1], 32) // it is all digits
	}
	if mebibytes < 0 || mebibytes > math.MaxInt32 { // no limit
		mebibytes = math.MaxInt32
	}
	return mebibytes * (1 << 20)
}
