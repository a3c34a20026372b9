package recorded

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// The values of [Message.Role].
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
)

// A Dataset is real prompts, in the order of their file.
type Dataset struct {
	Entries []Entry // at least one
	// Skipped counts the entries that cannot be sent, by a reason fit to show.
	Skipped map[string]int
	// SHA256 is the hash, in hex, of Entries.
	SHA256 string
}

// An Entry is one prompt or conversation. It has at least one user message.
type Entry struct {
	Messages  []Message
	MaxTokens int // 0 if the file does not say
	// Recorded means that the assistant messages are the recorded replies to
	// each turn, not context. After any system messages, user and assistant
	// then alternate, and the last reply may be missing. Otherwise Messages is
	// one request, and ends with the user.
	Recorded bool
}

// A Message is one turn. Its text is never blank.
type Message struct{ Role, Text string }

// ReadDataset reads ShareGPT conversations, or objects with a prompt or
// messages, from a JSON array or JSON lines. It gives up soon after ctx ends.
func ReadDataset(ctx context.Context, path string) (*Dataset, error) {
	text, err := textfile.OpenContext(ctx, path, textfile.Dataset)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	d := &Dataset{Skipped: map[string]int{}}
	hash := sha256.New()
	objects := textfile.NewObjects(path, text)
	for objects.Next() {
		var raw rawEntry
		if err := cmp.Or(textfile.Check(path, objects.Line(), objects.Bytes()), objects.Decode(&raw)); err != nil {
			return nil, err
		}
		entry, err := raw.entry()
		if reason, ok := errors.AsType[unusable](err); ok {
			d.Skipped[string(reason)]++
			continue
		} else if err != nil {
			return nil, objects.Errorf("%w", err)
		}
		d.Entries = append(d.Entries, entry)
		fmt.Fprintln(hash, len(entry.Messages), entry.MaxTokens, entry.Recorded)
		for _, m := range entry.Messages {
			fmt.Fprintln(hash, m.Role, len(m.Text), m.Text)
		}
	}
	if err := objects.Err(); err != nil {
		return nil, err
	}
	if len(d.Entries) == 0 {
		return nil, textfile.Errorf(path, 0, "the dataset has no prompt to send: %s", cmp.Or(d.SkippedText(), "it is empty"))
	}
	d.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return d, nil
}

// SkippedText lists Skipped for people, as in "2 with a blank message". It is empty if none were.
func (d *Dataset) SkippedText() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(d.Skipped)) {
		parts = append(parts, fmt.Sprint(d.Skipped[reason], " ", reason))
	}
	return strings.Join(parts, ", ")
}

// unusable is why a well-formed entry cannot be sent. Public datasets have many such, so they are only counted.
type unusable string

const (
	noPrompt    unusable = "with no conversations, messages or prompt"
	blankText   unusable = "with a blank message"
	otherRole   unusable = "with a role other than system, user or assistant"
	notOnlyText unusable = "with content other than text"
	outOfTurn   unusable = "whose turns do not alternate from the user"
)

func (u unusable) Error() string { return string(u) }

type rawEntry struct {
	Conversations       []rawMessage    `json:"conversations"`
	Messages            []rawMessage    `json:"messages"`
	Prompt              *string         `json:"prompt"`
	MaxTokens           json.RawMessage `json:"max_tokens"`
	MaxCompletionTokens json.RawMessage `json:"max_completion_tokens"`
}

// rawMessage has ShareGPT's keys and OpenAI's, because datasets mix them.
type rawMessage struct {
	From    string          `json:"from"`
	Value   string          `json:"value"`
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
}

func (raw rawEntry) entry() (e Entry, err error) {
	if e.MaxTokens, err = raw.maxTokens(); err != nil {
		return e, err
	}
	var messages []rawMessage
	switch {
	case len(raw.Conversations) > 0:
		messages, e.Recorded = raw.Conversations, true
	case len(raw.Messages) > 0:
		messages = raw.Messages
	case raw.Prompt != nil:
		messages = []rawMessage{{Role: User, Value: *raw.Prompt}}
	default:
		return e, noPrompt
	}
	for _, m := range messages {
		message, err := m.message()
		if err != nil {
			return e, err
		}
		e.Messages = append(e.Messages, message)
	}
	// Messages that end with a reply are a transcript, as in fine-tuning data.
	e.Recorded = e.Recorded || e.Messages[len(e.Messages)-1].Role != User
	if e.Recorded && !alternate(e.Messages) {
		return e, outOfTurn
	}
	return e, nil
}

func (raw rawEntry) maxTokens() (int, error) {
	for _, field := range []json.RawMessage{raw.MaxTokens, raw.MaxCompletionTokens} {
		if field == nil || string(field) == "null" {
			continue
		}
		value, err := strconv.ParseFloat(unquoted(field), 64)
		if n, ok := textfile.AsCount(value); err == nil && ok && n > 0 {
			return int(n), nil
		}
		return 0, fmt.Errorf("max_tokens %s is not a whole number above 0", textfile.Quote(unquoted(field)))
	}
	return 0, nil
}

func (raw rawMessage) message() (m Message, err error) {
	switch strings.ToLower(strings.TrimSpace(cmp.Or(raw.From, raw.Role))) {
	case "system", "developer":
		m.Role = System
	case "human", "user":
		m.Role = User
	case "gpt", "assistant", "chatgpt", "bing", "bard", "model":
		m.Role = Assistant
	default:
		return m, otherRole
	}
	if m.Text = raw.Value; raw.Content != nil {
		if m.Text, err = contentText(raw.Content); err != nil {
			return m, err
		}
	}
	if strings.TrimSpace(m.Text) == "" {
		return m, blankText
	}
	return m, nil
}

// contentText reads a string, or a list of parts that are all text.
func contentText(content json.RawMessage) (string, error) {
	var text string
	if json.Unmarshal(content, &text) == nil {
		return text, nil
	}
	var parts []struct{ Type, Text string }
	if json.Unmarshal(content, &parts) != nil {
		return "", notOnlyText
	}
	var texts []string
	for _, part := range parts {
		if part.Type != "text" {
			return "", notOnlyText
		}
		texts = append(texts, part.Text)
	}
	return strings.Join(texts, "\n"), nil
}

func alternate(messages []Message) bool {
	for len(messages) > 0 && messages[0].Role == System {
		messages = messages[1:]
	}
	for i, m := range messages {
		if m.Role != [...]string{User, Assistant}[i%2] {
			return false
		}
	}
	return len(messages) > 0
}
