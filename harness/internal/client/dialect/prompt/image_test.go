package prompt_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

func decode(t *testing.T, text []byte) *image.Gray {
	t.Helper()
	picture, err := png.Decode(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text)))
	require.NoError(t, err)
	require.IsType(t, &image.Gray{}, picture)
	return picture.(*image.Gray)
}

func TestAnImageIsAPNGOfTheSizeThatWasForeseen(t *testing.T) {
	for _, size := range []image.Point{{1, 1}, {1, 5000}, {70000, 1}, {255, 256}, {256, 255}, {640, 480}, {1024, 1024}, {3840, 2160}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			picture := workload.Image{Seed: 7, Width: size.X, Height: size.Y}
			text, kept := bytes.CutPrefix(prompt.AppendImage([]byte("base64,"), picture), []byte("base64,"))
			require.True(t, kept)
			assert.Equal(t, size, decode(t, text).Rect.Size())
			assert.LessOrEqual(t, len(text), prompt.ImageSize(picture))
			assert.InDelta(t, len(text), prompt.ImageSize(picture), float64(100+len(text)/1000))
		})
	}
}

func TestEachSeedHasPixelsOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for shift := range 64 {
		picture := workload.Image{Seed: 1 << shift, Width: 8, Height: 1}
		text := prompt.AppendImage(nil, picture)
		assert.Equal(t, text, prompt.AppendImage(nil, picture))
		seen[string(decode(t, text).Pix)] = true
	}
	assert.Len(t, seen, 64)
}

// A server may crop or shrink a picture before it takes the hash.
func TestNeighbouringSeedsDifferAllOverThePicture(t *testing.T) {
	a := decode(t, prompt.AppendImage(nil, workload.Image{Seed: 1, Width: 512, Height: 512}))
	b := decode(t, prompt.AppendImage(nil, workload.Image{Seed: 2, Width: 512, Height: 512}))
	alike := 0
	for i := range a.Pix {
		if a.Pix[i] == b.Pix[i] {
			alike++
		}
	}
	assert.Less(t, alike, len(a.Pix)/50)
}

func BenchmarkAppendImage(b *testing.B) {
	picture := workload.Image{Width: 1024, Height: 1024}
	dst := make([]byte, 0, prompt.ImageSize(picture))
	b.SetBytes(int64(cap(dst)))
	b.ReportAllocs()
	for b.Loop() {
		picture.Seed++
		prompt.AppendImage(dst, picture)
	}
}
