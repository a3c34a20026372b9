package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// Limits on synthetic images. The pixels of one request bound the memory that it takes to build.
const (
	maxImages          = 64
	minSide, maxSide   = 32, 4096
	maxPixelsOfRequest = 64 << 20
)

// ImageSize is a picture's width and height in pixels, written as 1024x768. The zero value is unset.
type ImageSize struct{ Width, Height int }

var (
	defaultImageSize = ImageSize{1024, 768}
	imageSizeText    = regexp.MustCompile(`^\s*(\d{1,9})\s*[xX×*]\s*(\d{1,9})\s*$`)
)

// String returns s as it is written in settings.
func (s ImageSize) String() string { return fmt.Sprintf("%dx%d", s.Width, s.Height) }

// MarshalText implements [encoding.TextMarshaler].
func (s ImageSize) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. Empty text is the unset size.
func (s *ImageSize) UnmarshalText(text []byte) error {
	var size ImageSize
	if match := imageSizeText.FindStringSubmatch(string(text)); match != nil {
		size.Width, _ = strconv.Atoi(match[1]) // nine digits always fit
		size.Height, _ = strconv.Atoi(match[2])
	}
	if len(text) > 0 && (min(size.Width, size.Height) < minSide || max(size.Width, size.Height) > maxSide) {
		return fmt.Errorf("want WIDTHxHEIGHT, each from %d to %d pixels", minSide, maxSide)
	}
	*s = size
	return nil
}

// images returns n pictures that one turn adds. No other turn, request or load has them.
func (c Class) images(n int, nonce uint64, index, turn int) (images []Image) {
	size := c.imageSize()
	for i := range n {
		images = append(images, Image{Seed: derive(nonce, forImage, index, turn, i), Width: size.Width, Height: size.Height})
	}
	return images
}

func (c Class) imageSize() ImageSize {
	return cmp.Or(c.ImageSize, defaultImageSize)
}
