package surface

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
)

// Config is one way to run the server. In JSON it is one flat object of its name and parameters.
type Config struct {
	Name string
	GPUs float64

	keys map[string]json.RawMessage // the whole object, so that it is written as it was given
}

func newConfig(name string, gpus float64, params json.RawMessage) (Config, error) {
	var given map[string]json.RawMessage
	if len(params) > 0 && json.Unmarshal(params, &given) != nil {
		return Config{}, errors.New("its parameters are not a JSON object")
	}
	c := Config{Name: name, keys: map[string]json.RawMessage{}}
	maps.Copy(c.keys, given)
	c.keys["name"], _ = json.Marshal(name) // a string always marshals
	if gpus != 0 {
		c.keys["gpus"] = json.RawMessage(number(gpus))
	}
	err := c.countGPUs()
	return c, err
}

func (c *Config) countGPUs() error {
	c.GPUs = 1
	for _, key := range []string{"gpus", "tp"} {
		text, ok := c.param(key)
		if !ok {
			continue
		}
		gpus, err := strconv.ParseFloat(text, 64)
		if usable := gpus > 0 && !math.IsInf(gpus, 0); err != nil || !usable {
			return fmt.Errorf("%s is %q, which is no number of GPUs", key, text)
		}
		c.GPUs = gpus
		break
	}
	return nil
}

// param returns a parameter as text, in which 4, 4.0 and "4" are alike. A null one is absent.
func (c Config) param(key string) (string, bool) {
	var value any
	if json.Unmarshal(c.keys[key], &value) != nil || value == nil {
		return "", false
	}
	switch v := value.(type) {
	case string:
		return v, true
	case float64:
		return number(v), true
	}
	text, _ := json.Marshal(value) // it came from JSON
	return string(text), true
}

// MarshalJSON implements [json.Marshaler].
func (c Config) MarshalJSON() ([]byte, error) { return json.Marshal(c.keys) }

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Config) UnmarshalJSON(data []byte) error {
	*c = Config{}
	if json.Unmarshal(data, &c.keys) != nil || json.Unmarshal(c.keys["name"], &c.Name) != nil {
		return errors.New("a config must be an object with a name")
	}
	if err := c.countGPUs(); err != nil {
		return fmt.Errorf("config %q: %w", c.Name, err)
	}
	return nil
}

// number formats v exactly, without an exponent.
func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
