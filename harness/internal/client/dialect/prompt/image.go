package prompt

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"image"
	"image/png"
	"math/rand/v2"
	"sync"

	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// ImageType is the media type of what [AppendImage] writes.
const ImageType = "image/png"

// Without compression a picture's size follows from its width and height, and encoding is little more than a copy.
var imageEncoder = png.Encoder{CompressionLevel: png.NoCompression, BufferPool: new(encoderPool)}

// ImageSize returns a close upper bound on the bytes that [AppendImage] appends. The PNG takes one byte
// for each pixel, so 1024x1024 is a file of 1 MB, and base64 adds a third to that.
func ImageSize(picture workload.Image) int {
	const headers, framingShare = 128, 1000 // deflate and PNG add under 40 bytes to every 64 KB
	rows := (picture.Width + 1) * picture.Height
	return base64.StdEncoding.EncodedLen(headers + rows + rows/framingShare)
}

// AppendImage appends picture to dst as the base64 of a grey PNG, in which nothing needs escaping. Its width and
// height must be positive. Pictures that are at least 8 pixels wide have different pixels for different seeds.
func AppendImage(dst []byte, picture workload.Image) []byte {
	out := bytes.NewBuffer(dst)
	text := base64.NewEncoder(base64.StdEncoding, out)
	if err := imageEncoder.Encode(text, stripes(picture)); err != nil {
		panic(err) // a buffer takes every write, so the picture has no pixels
	}
	_ = text.Close()
	return out.Bytes()
}

// stripes draws diagonal stripes of random shades. Each row starts one byte after the one above it,
// so the picture takes memory for its width plus its height. The first 8 pixels are the seed.
func stripes(picture workload.Image) *image.Gray {
	n := picture.Width + picture.Height
	shades := binary.LittleEndian.AppendUint64(make([]byte, 0, n+8), picture.Seed)
	for source := rand.NewPCG(picture.Seed, picture.Seed); len(shades) < n; {
		shades = binary.LittleEndian.AppendUint64(shades, source.Uint64())
	}
	return &image.Gray{Pix: shades, Stride: 1, Rect: image.Rect(0, 0, picture.Width, picture.Height)}
}

// encoderPool keeps the encoder's working memory, most of a megabyte, from one picture to the next.
type encoderPool struct{ pool sync.Pool }

func (p *encoderPool) Get() *png.EncoderBuffer {
	buffer, _ := p.pool.Get().(*png.EncoderBuffer)
	return buffer
}

func (p *encoderPool) Put(buffer *png.EncoderBuffer) { p.pool.Put(buffer) }
