package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

const maxBatch = 4096

// Class describes one kind of request. A workload is one class or a weighted
// mix of several. Its tags say how run.json holds it, and how package settings reads it.
type Class struct {
	Name   string  `json:"name,omitempty"`
	Weight float64 `json:"weight,omitempty"` // share in a mix; 0 counts as 1
	// Rate replaces Weight: it is the class's arrivals a second, beside those of the load.
	Rate float64 `json:"rate,omitempty"`

	Credentials `json:"-"`
	// These stand for the credentials in files.
	OwnKey      bool     `json:"own_key,omitempty"`
	HeaderNames []string `json:"header_names,omitempty"`

	// API and Model replace the run's. API is always set where the route generates nothing.
	API   string `json:"api,omitempty"`
	Model string `json:"model,omitempty"`
	// ExtraBody holds fields that are added to each request, over the run's. PublicBody is
	// the same with placeholders for its secrets, and stands for it in files and in the description.
	ExtraBody  map[string]json.RawMessage `json:"-"`
	PublicBody map[string]json.RawMessage `json:"extra_body,omitempty"`

	// Input is the whole prompt, shared prefix included; in a conversation, each new user message; in a batch, each input.
	// Output is unset on a route that generates nothing.
	Input  Length `json:"input_tokens" env:"INPUT_TOKENS" default:"2048" example:"lognormal:1000:400"`
	Output Length `json:"output_tokens" env:"OUTPUT_TOKENS" default:"128" example:"uniform:64:256"`

	// Batch is the number of inputs, or of documents, in one request to an embeddings or a rerank route. 0 counts as 1.
	Batch int `json:"batch_size,omitempty" env:"BATCH_SIZE" min:"1" max:"4096" example:"32"`

	// Images is the number of synthetic pictures that each request, or each turn, adds to its text.
	Images    int       `json:"images,omitempty" env:"IMAGES" default:"0" max:"64" example:"2"`
	ImageSize ImageSize `json:"image_size,omitzero" env:"IMAGE_SIZE" example:"512x512"`

	// Each prompt opens with one of PrefixGroups prefixes (0 counts as 1) of PrefixTokens tokens.
	PrefixTokens int `json:"prefix_tokens,omitempty" env:"PREFIX_TOKENS" default:"0" max:"16777216" example:"1024"`
	PrefixGroups int `json:"prefix_groups,omitempty" env:"PREFIX_GROUPS" min:"1" max:"1000000" example:"8"`

	// Dataset names a file whose prompts replace synthetic ones.
	Dataset string `json:"dataset,omitempty" env:"DATASET" is:"path" example:"sharegpt.json"`
	// Nonce opens each of them with a short tag that never repeats.
	Nonce bool `json:"dataset_nonce,omitempty" env:"DATASET_NONCE" default:"false" example:"1"`

	// Turns above 1 make each arrival a conversation, with ThinkTime between a reply and the next turn.
	Turns     int           `json:"turns,omitempty" env:"TURNS" min:"1" max:"1000" example:"3"`
	ThinkTime time.Duration `json:"think_time_ns,omitempty" env:"THINK_TIME" default:"0s" example:"2s"`
	// TurnInput, if it is set, replaces Input after the first turn.
	TurnInput Length `json:"turn_tokens,omitzero" env:"TURN_TOKENS" example:"uniform:50:500"`

	// RepeatToken makes every prompt one token id repeated, which measures the prefix cache where that is on.
	RepeatToken *int `json:"repeat_token,omitempty" env:"REPEAT_TOKEN" max:"16777216" example:"100"`

	// Only a test's own load has these. They may be long or secret, so results hold only their hashes, in the description.
	Prompts []string                   `json:"-"` // replace synthetic ones
	Body    map[string]json.RawMessage `json:"-"` // fields added to each request, over ExtraBody
}

// Over returns the classes with what c sets in place of their own. Prompts or a dataset replace a mix by one class.
// In a mix of non-generative and generating classes, a batch size goes to the former and images go to the latter.
func (c Class) Over(classes []Class) []Class {
	if c.realText() && len(classes) > 1 {
		classes = []Class{{}}
	}
	classes = slices.Clone(classes)
	bothKinds := c.API == "" && BothKinds(classes)
	for i := range classes {
		own := &classes[i]
		own.reroute(c.API)
		own.Model = cmp.Or(c.Model, own.Model)
		if !apis.Generates(own.API) || !bothKinds {
			own.Batch = cmp.Or(c.Batch, own.Batch)
		}
		if apis.Generates(own.API) || !bothKinds {
			own.Images = cmp.Or(c.Images, own.Images)
		}
		own.ImageSize = cmp.Or(c.ImageSize, own.ImageSize)
		switch {
		case c.realText():
			own.Input, own.PrefixTokens, own.PrefixGroups, own.RepeatToken = Length{}, 0, 0, nil
			own.Dataset, own.Prompts, own.Output = c.Dataset, c.Prompts, c.Output
		case !c.Input.IsZero() && own.Dataset != "":
			own.Dataset, own.Nonce, own.Output = "", false, cmp.Or(own.Output, Fixed(defaultOutput))
		}
		own.Input, own.Output, own.Body = cmp.Or(c.Input, own.Input), cmp.Or(c.Output, own.Output), c.Body
		own.PrefixTokens, own.PrefixGroups = cmp.Or(c.PrefixTokens, own.PrefixTokens), cmp.Or(c.PrefixGroups, own.PrefixGroups)
		if !apis.Generates(own.API) {
			own.Output = Length{}
		}
	}
	return classes
}

// reroute moves c to another route, if one is named.
func (c *Class) reroute(api string) {
	if api != "" && !apis.Generates(c.API) && apis.Generates(api) {
		c.Batch = 0
		if !c.realText() {
			c.Output = Fixed(defaultOutput)
		}
	}
	c.API = cmp.Or(api, c.API)
}

// BothKinds reports whether some classes generate text and others do not.
func BothKinds(classes []Class) bool {
	return slices.ContainsFunc(classes, func(c Class) bool { return apis.Generates(c.API) != apis.Generates(classes[0].API) })
}

// CheckRoute refuses what the route of c cannot carry, and batches and images past their limits.
func (c Class) CheckRoute() error {
	switch size := c.imageSize(); {
	case c.API != "" && !slices.Contains(apis.All(), c.API):
		return fmt.Errorf("the route %.40q is not one of %s", c.API, strings.Join(apis.All(), ", "))
	case !apis.Generates(c.API) && c.Turns > 1:
		return fmt.Errorf("the %s route has no sessions, so it cannot take %d turns", c.API, c.Turns)
	case !apis.Generates(c.API) && c.Images > 0:
		return fmt.Errorf("the %s route takes no images", c.API)
	case apis.Generates(c.API) && c.Batch > 0:
		return errors.New("a batch size needs the embeddings or the rerank route (for example SLOBENCH_API=embeddings); " +
			"to send more prompts at once, raise the concurrency")
	case c.Batch > maxBatch || c.Batch*c.Input.Max() > MaxTokens:
		return fmt.Errorf("a batch holds at most %d inputs and %d tokens", maxBatch, MaxTokens)
	case c.Images > 0 && c.realText():
		return errors.New("synthetic images cannot be added to a dataset: put the images in its entries, as content parts")
	case c.Images > maxImages || c.Images*max(1, c.Turns)*size.Width*size.Height > maxPixelsOfRequest:
		return fmt.Errorf("a request can add at most %d images, and can hold at most %d pixels, including the images of its earlier turns",
			maxImages, maxPixelsOfRequest)
	}
	return nil
}

// request returns what all of c's requests have in common.
func (c Class) request() Request {
	r := Request{Class: c.Name, To: c.Destination(), Body: c.Body}
	if len(c.ExtraBody) > 0 {
		r.Body = maps.Clone(c.ExtraBody)
		maps.Copy(r.Body, c.Body)
	}
	return r
}

// structured reports whether c adds anything to its prompts that only a route with messages can carry.
func (c Class) structured() bool {
	body := c.request().Body
	return c.Images > 0 || body["tools"] != nil || body["functions"] != nil
}

func (c Class) realText() bool { return c.Dataset != "" || c.Prompts != nil }

// shares reports whether c's prompts are meant to meet the prefix cache.
func (c Class) shares() bool { return c.PrefixTokens > 0 || c.Turns > 1 || c.RepeatToken != nil }

// extras describes all of c but its prompts and lengths. It is part of [Traits.Description], a format that must not be reworded.
func (c Class) extras() string {
	repeated := cmp.Or(c.RepeatToken, new(int))
	return clause(c.PrefixTokens > 0, ", %d × %d tokens of shared prefix", max(1, c.PrefixGroups), c.PrefixTokens) +
		clause(c.Turns > 1, ", %d turns %v apart", c.Turns, c.ThinkTime) +
		clause(c.Turns > 1 && !c.TurnInput.IsZero() && !c.realText(), " that add %v in", c.TurnInput) +
		clause(c.RepeatToken != nil, ", token %d repeated", *repeated) +
		clause(c.Batch > 1, ", batches of %d", c.Batch) +
		clause(c.Images > 0, ", %s of %v", plain.Count(c.Images, "image"), c.imageSize()) +
		clause(c.API != "", ", %s route", c.API) +
		clause(c.Model != "", ", model %s", plain.Line(c.Model)) +
		clause(len(c.PublicBody) > 0, ", extra body %s", digest(c.PublicBody)) +
		clause(c.Body != nil, ", body %s", digest(c.Body))
}

// clause returns a part of a description, or nothing if it does not apply.
func clause(applies bool, format string, args ...any) string {
	if !applies {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func digest(body map[string]json.RawMessage) string {
	text, _ := json.Marshal(body) // it was read from JSON
	return fmt.Sprintf("%.4x", sha256.Sum256(text))
}

// Seeded reports whether the seed changes what a workload sends: it draws the class, the lengths and a dataset's order.
func Seeded(classes []Class) bool {
	return len(classes) > 1 || slices.ContainsFunc(classes, func(c Class) bool {
		return c.Dataset != "" || c.Input.min != c.Input.max || c.Output.min != c.Output.max || c.TurnInput.min != c.TurnInput.max
	})
}

// Plain returns a workload's only class, and reports whether there is one that has no dataset, conversations or images,
// and no route, model or extra body of its own.
func Plain(classes []Class) (Class, bool) {
	if len(classes) != 1 {
		return Class{}, false
	}
	c := classes[0]
	return c, c.Dataset == "" && c.Turns <= 1 && c.Images == 0 && c.API == "" && c.Model == "" && len(c.PublicBody) == 0
}
