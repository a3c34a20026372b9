package surface

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A config is written as one flat object of its name and parameters. One that was read keeps the whole object as its parameters.
type config struct{ *result.Config }

// MarshalJSON implements [json.Marshaler].
func (c config) MarshalJSON() ([]byte, error) {
	keys := map[string]json.RawMessage{}
	if len(c.Params) > 0 && json.Unmarshal(c.Params, &keys) != nil {
		return nil, fmt.Errorf("the parameters of config %q are not a JSON object", c.Name)
	}
	if keys["name"] == nil {
		keys["name"], _ = json.Marshal(c.Name) // a string always marshals
		keys["gpus"] = json.RawMessage(plain.Number(c.GPUs))
	}
	return json.Marshal(keys)
}

// UnmarshalJSON takes the number of GPUs from gpus, or else tp, or else as 1.
func (c *config) UnmarshalJSON(data []byte) error {
	var named struct{ Name *string }
	if json.Unmarshal(data, &named) != nil || named.Name == nil {
		return errors.New("a config must be an object with a name")
	}
	c.Config = &result.Config{Name: *named.Name, GPUs: 1, Params: slices.Clone(data)}
	params := c.Parameters()
	for _, key := range []string{"gpus", "tp"} {
		if text, ok := params[key]; ok {
			c.GPUs, _ = strconv.ParseFloat(text, 64) // 0 or infinite after an error
			if !(c.GPUs > 0) || math.IsInf(c.GPUs, 0) {
				return fmt.Errorf("config %q: %s is %q, which is no number of GPUs", c.Name, key, text)
			}
			break
		}
	}
	return nil
}
