package runner

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Anything shorter is too likely to be part of a harmless word.
const minSecretLength = 5

// Redactor makes Ansible's text fit for a status or an event.
type Redactor struct{ replacer *strings.Replacer }

// NewRedactor hides the given values of Secrets, and the parts of them that a
// play would use: their lines, the values of "key = value" lines, and JSON strings.
func NewRedactor(values []string) Redactor {
	var hidden []string
	for _, value := range values {
		hidden = append(hidden, jsonStrings(value)...)
		for line := range strings.Lines(value) {
			_, setting, _ := strings.Cut(line, "=")
			hidden = append(hidden, strings.TrimSpace(line), strings.TrimSpace(setting))
		}
	}
	// The longest goes first, so that no match leaves the rest of a longer one.
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, secret := range slices.Compact(hidden) {
		if len(secret) >= minSecretLength {
			pairs = append(pairs, secret, "***")
		}
	}
	return Redactor{strings.NewReplacer(pairs...)}
}

func jsonStrings(value string) []string {
	var found []string
	decoder := json.NewDecoder(strings.NewReader(value))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if text, ok := token.(string); ok {
			found = append(found, text)
		}
	}
	return found
}

// Line returns text without secrets, on one line of at most limit bytes.
func (r Redactor) Line(text string, limit int) string {
	const ellipsis = "…"
	text = strings.Join(strings.Fields(r.replacer.Replace(colour.ReplaceAllString(text, ""))), " ")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
