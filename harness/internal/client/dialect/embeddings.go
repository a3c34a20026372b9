package dialect

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

// embeddings is OpenAI's embeddings route. Inputs are always text, because tokenizing is much of such a server's work.
var embeddings = &route{
	path: "/embeddings", api: apis.Embeddings, optional: []string{encodingFormat, cacheSalt},
	appendPrompt: appendInputs("input"), numbers: vectorOf,
}

// vectorOf decodes an embedding: a list of numbers, or the base64 of 32-bit ones.
func vectorOf(item pooledItem) (vector []float32, err error) {
	if !bytes.HasPrefix(item.Embedding, []byte(`"`)) {
		if bytes.Contains(item.Embedding, []byte("null")) {
			return nil, errNotFinite
		}
		err = json.Unmarshal(item.Embedding, &vector)
		return vector, err
	}
	var packed []byte
	if err := json.Unmarshal(item.Embedding, &packed); err != nil {
		return nil, err
	}
	if len(packed)%4 != 0 {
		return nil, errors.New("its base64 is not of 32-bit numbers")
	}
	vector = make([]float32, len(packed)/4)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(packed[4*i:]))
	}
	return vector, nil
}
