package vars

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// A word or an IPv4 address is a string to every YAML reader, unless it is a keyword.
	unambiguous = regexp.MustCompile(`^([A-Za-z_/][A-Za-z0-9_./-]*|[0-9]+(\.[0-9]+){3})$`)
	keywords    = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// YAML renders the variables so that Ansible reads back the same values.
func (m Map) YAML() ([]byte, error) {
	root, err := mappingNode(m)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

func valueNode(value json.RawMessage) (*yaml.Node, error) {
	switch value[0] {
	case '{':
		var m Map
		if err := json.Unmarshal(value, &m); err != nil {
			return nil, err
		}
		return mappingNode(m)
	case '[':
		return sequenceNode(value)
	case '"':
		var text string
		err := json.Unmarshal(value, &text)
		return stringNode(text), err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: string(value)}
	if number, err := json.Number(value).Float64(); err == nil && bytes.ContainsAny(value, "eE") {
		node.Value = formatFloat(number)
	}
	return node, nil
}

func sequenceNode(value json.RawMessage) (*yaml.Node, error) {
	var items []json.RawMessage
	if err := json.Unmarshal(value, &items); err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		child, err := valueNode(item)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	return node, nil
}

func mappingNode(m Map) (*yaml.Node, error) {
	for key, tag := range map[string]string{unsafeKey: "!unsafe", vaultKey: "!vault"} {
		if _, tagged := m[key]; tagged && len(m) == 1 {
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Style: yaml.DoubleQuotedStyle, Value: m.Text(key)}, nil
		}
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		child, err := valueNode(m[key])
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, stringNode(key), child)
	}
	return node, nil
}

func stringNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if !unambiguous.MatchString(text) || slices.Contains(keywords, strings.ToLower(text)) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
