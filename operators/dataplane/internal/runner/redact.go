package runner

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rackyard/rackyard/internal/plaintext"
)

// maxTextBytes is how much of a message is looked at. A status shows far less.
const maxTextBytes = 8 << 10

// Redactor makes Ansible's text fit for a status or an event. In the pod, inventory.py hides the same in the same way.
type Redactor struct {
	hidden  map[string]bool
	lengths map[int]bool
}

// NewRedactor hides the given values of Secrets, and the parts of them that a play would use.
func NewRedactor(values []string) Redactor {
	r := Redactor{hidden: map[string]bool{}, lengths: map[int]bool{}}
	for _, piece := range secretPieces(values) {
		if bare := skeleton(piece); len(bare) >= minSecretLength {
			r.hidden[bare], r.lengths[len(bare)] = true, true
		}
	}
	return r
}

// isFiller reports whether quoting, escaping or wrapping a text can add the character.
func isFiller(c rune) bool { return unicode.IsSpace(c) || c == '"' || c == '\'' || c == '\\' }

func skeleton(text string) string { return strings.Join(strings.FieldsFunc(text, isFiller), "") }

// Line returns text without secrets, on one line of at most limit bytes.
func (r Redactor) Line(text string, limit int) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text[:min(len(text), maxTextBytes)], "")
	text = plaintext.Line(r.mask(colour.ReplaceAllString(text, "")))
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

func (r Redactor) mask(text string) string {
	// places holds where each byte of the skeleton is in text.
	var places []int
	for at, c := range text {
		for i := 0; i < utf8.RuneLen(c) && !isFiller(c); i++ {
			places = append(places, at+i)
		}
	}
	var masked strings.Builder
	bare, done := skeleton(text), 0
	for i, start := range places {
		for length := range r.lengths {
			if i+length > len(bare) || !r.hidden[bare[i:i+length]] {
				continue
			}
			end := places[i+length-1] + 1
			if length < minPartLength && (isAlphanumeric(text, start-1) || isAlphanumeric(text, end)) {
				continue
			}
			if start > done || done == 0 {
				masked.WriteString(text[done:start] + "***")
			}
			done = max(done, end)
		}
	}
	return masked.String() + text[done:]
}

func isAlphanumeric(text string, at int) bool {
	return at >= 0 && at < len(text) && text[at] < utf8.RuneSelf && (unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at])))
}
