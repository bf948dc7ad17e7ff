package vars_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rackyard/rackyard/operators/dataplane/internal/vars"
)

func TestFromYAMLReadsAsAnsibleDoes(t *testing.T) {
	for text, want := range map[string]string{
		"":                                `null`,
		"[1, 1.0, 9.10, 1e3, 1.5e+3]":     `[1,1.0,9.1,"1e3",1500.0]`,
		"[0755, 0x1f, 1_000, 089]":        `[493,31,1000,"089"]`,
		"123456789012345678901234567890":  `123456789012345678901234567890`,
		"[yes, Off, 'no', y, n, ~]":       `[true,false,"no","y","n",null]`,
		"[2001-01-01, 10.0.0.1, !!str 1]": `["2001-01-01","10.0.0.1","1"]`,
		"!unsafe '{{ x }}'":               `{"__ansible_unsafe":"{{ x }}"}`,
		"!vault |\n  $ANSIBLE_VAULT\n":    `{"__ansible_vault":"$ANSIBLE_VAULT\n"}`,
		"---\na: 1\n---\n":                `{"a":1}`,

		"a: &a {x: 1, z: 1}\nb: {z: 2, <<: [*a, {x: 3}]}": `{"a":{"x":1,"z":1},"b":{"x":1,"z":2}}`,
	} {
		got, err := vars.FromYAML(text)
		if assert.NoError(t, err, text) {
			assert.Equal(t, want, string(got), text)
		}
	}
}

func TestParseNamesTheFault(t *testing.T) {
	bomb := []byte("a0: &a0 [x]\n")
	for i := range 30 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a: 1\nb: [":       "line 2",
		"- a":              "expected a mapping",
		"a: {{ b }}":       "quote a value",
		"a: !include b":    "!include is not supported",
		"a: !unsafe [b]":   "only on strings",
		"a: {<<: 1}":       "<< takes a mapping",
		"a: 1\n---\nb: 2":  "one YAML document",
		"a: &a {self: *a}": "nested too deeply",
		string(bomb):       "too many values",
	} {
		_, err := vars.Parse(vars.Of(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestReferencedValues(t *testing.T) {
	for text, want := range map[string]string{"1500\n": `1500`, `["a", 1]`: `["a",1]`, "007": `"007"`, "a: b": `"a: b"`, "": `""`, "{{ x }}": `"{{ x }}"`} {
		assert.Equal(t, want, string(vars.FromText([]byte(text))))
	}
	rendered, err := vars.Map{"password": vars.FromSecret([]byte("a{{b"))}.YAML()
	require.NoError(t, err)
	assert.Equal(t, "password: !unsafe \"a{{b\"\n", string(rendered))
}

func values(depth int) *rapid.Generator[json.RawMessage] {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"yes", "No", "null", "~", "010", "1.0", "1:30", "=", "<<", "a: b", " a", "#", "1.2.3.4"}))
	kinds := []*rapid.Generator[json.RawMessage]{
		rapid.Map(text, vars.Of[string]),
		rapid.Map(rapid.Bool(), vars.Of[bool]),
		rapid.Map(rapid.Int64(), func(n int64) json.RawMessage { return fmt.Append(nil, n) }),
		rapid.SampledFrom([]json.RawMessage{[]byte("null"), []byte("1.0"), []byte("-0.25")}),
	}
	if depth > 0 {
		kinds = append(kinds,
			rapid.Map(rapid.MapOfN(text, values(depth-1), 0, 3), func(m map[string]json.RawMessage) json.RawMessage { return vars.Of(vars.Map(m)) }),
			rapid.Map(rapid.SliceOfN(values(depth-1), 1, 3), func(items []json.RawMessage) json.RawMessage {
				encoded, _ := json.Marshal(items)
				return encoded
			}))
	}
	return rapid.OneOf(kinds...)
}

func TestTypesSurviveRendering(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := vars.Map{"value": values(2).Draw(t, "value")}
		rendered, err := want.YAML()
		require.NoError(t, err)
		got, err := vars.Parse(vars.Of(string(rendered)))
		require.NoError(t, err)
		require.Equal(t, string(vars.Of(want)), string(vars.Of(got)), "through:\n%s", rendered)
	})
}

func FuzzParse(f *testing.F) {
	f.Add("a: &a [1, !unsafe b]\nc: {<<: {d: *a}}")
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := vars.Parse(vars.Of(text)); err == nil {
			_, err = parsed.YAML()
			require.NoError(t, err)
		}
	})
}
