package secret

import (
	"regexp"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// words end the name of a flag, variable or field that holds a secret. "tokens" is not among them.
// A short word needs a separator before it, which spares the shell's PWD. One with other meanings also needs a variable's capitals.
const words = `(?:keys?|key[_-]id|token|secrets?|passw(?:or)?d|passphrase|credentials?|auth|authorization|cookie|signature|` +
	`[_-](?:pat|pwd|jwt)|(?-i:_(?:PASS|PW|CREDS|SAS|DSN)|(?:KEY|TOKEN)_\d+|(?:SECRET|PASSWORD)_\w+))`

// valueWords are those of a command, where -hft is llama.cpp's short form of --hf-token.
const valueWords = `(?:` + words + `|headers?|^-hft|(?:auth|api|access|bearer)[_-]tokens|connection[_-]?string)`

// keyShape matches the keys of well-known services.
const keyShape = `\b((?:sk-|hf_|gh[opsu]_|github_pat_|glpat-|nvapi-)[\w-]{16,})`

var (
	secretName = regexp.MustCompile(`(?i)` + words + `$`)
	valueName  = regexp.MustCompile(`(?i)` + valueWords + `$`)
	// ordinaryName matches switches, and the tokens of a model's vocabulary.
	ordinaryName = regexp.MustCompile(`(?i)^--(?:no|disable|enable)-|(?:^|[_.-])(?:bos|eos|pad|unk|sep|stop|per)[_-]token$`)
	// selfEvident matches the secrets that need no name.
	selfEvident = regexp.MustCompile(`(?i)\bbearer\s+([^\s"',;]+)|://([^/\s"]+|[^/\s":]+:[^\d\s"{/][^\s"?]*)@|` + keyShape)
	// inProse matches a secret in a text that is no command.
	inProse = regexp.MustCompile(`(?i)` + strings.Join([]string{
		words + `"\s*:\s*"((?:[^"\\]|\\.)+)"`,
		`(?:` + words + `=|(?:^|\s)--?[\w-]*` + words + `\s+|\bbearer\s+)["']?([^\s"'&]+)`,
		`://([^/\s"]+)@`,
		keyShape,
	}, "|"))
)

// IsName reports whether a field of this name holds a secret.
func IsName(name string) bool { return secretName.MatchString(name) }

// namesValue is [IsName] for the flags and variables of a command.
func namesValue(name string) bool {
	return valueName.MatchString(name) && !ordinaryName.MatchString(name)
}

// Mask replaces what looks secret in free text, and returns what it took out.
func Mask(text string) (string, plain.Secrets) {
	spans := submatches(inProse, text)
	var secrets plain.Secrets
	for _, s := range spans {
		secrets = append(secrets, s.value)
	}
	return replace(text, spans), secrets
}
