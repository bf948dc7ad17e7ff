// Package vars carries Ansible variables from the user to the inventory
// without changing their types.
package vars

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"strings"
)

// Ansible's own JSON forms of the YAML tags !unsafe and !vault.
const (
	unsafeKey = "__ansible_unsafe"
	vaultKey  = "__ansible_vault"
)

// Map holds variables as JSON, in which numbers keep their digits.
type Map map[string]json.RawMessage

// Parse reads a JSON object, or a JSON string that holds a YAML mapping.
func Parse(raw []byte) (Map, error) {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		var err error
		if raw, err = FromYAML(text); err != nil {
			return nil, err
		}
	}
	var parsed Map
	if len(raw) > 0 && json.Unmarshal(raw, &parsed) != nil {
		return nil, errors.New("expected a mapping of names to values")
	}
	return Merge(parsed), nil
}

// Merge combines layers by top-level key. Later layers win.
func Merge(layers ...Map) Map {
	merged := Map{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// Set stores a value unless it is the zero value.
func Set[T string | int32 | bool](m Map, name string, value T) {
	var zero T
	if value != zero {
		m[name] = Of(value)
	}
}

// Of encodes a value of a type that always can be.
func Of[T string | int32 | bool | []string | []json.RawMessage | map[string]string | Map](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

// Text returns a variable that is a string or a number, or else "".
func (m Map) Text(name string) string {
	var text string
	if json.Unmarshal(m[name], &text) == nil {
		return text
	}
	var number json.Number
	_ = json.Unmarshal(m[name], &number) // Any other type leaves it empty.
	return number.String()
}

// FromText reads a value of a ConfigMap: JSON if it is valid, and else a string.
func FromText(text []byte) json.RawMessage {
	var compact bytes.Buffer
	if json.Compact(&compact, text) == nil {
		return compact.Bytes()
	}
	return Of(string(text))
}

// Unsafe encodes a string that Ansible never takes for a template.
func Unsafe(text string) json.RawMessage { return Of(Map{unsafeKey: Of(text)}) }

// FromSecret is FromText, but keeps Ansible from taking a password for a template.
func FromSecret(text []byte) json.RawMessage {
	value := FromText(text)
	var plain string
	if json.Unmarshal(value, &plain) == nil && looksLikeTemplate(plain) {
		return Unsafe(plain)
	}
	return value
}

func looksLikeTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}
