package plaintext_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/rackyard/rackyard/internal/plaintext"
)

func TestLine(t *testing.T) {
	assert.Equal(t, "it s a DIMM [2J é 🙂", plaintext.Line("it\u0092s\x7fa\n\u202eDIMM\x1b[2J é 🙂\uffff"))
}

func TestEveryCleanCharacterSurvivesYAML(t *testing.T) {
	var all strings.Builder
	for r := range rune(0x20000) {
		all.WriteRune(r)
	}
	want := plaintext.Clean(all.String())
	encoded, err := yaml.Marshal(want)
	require.NoError(t, err)
	var got string
	require.NoError(t, yaml.Unmarshal(encoded, &got))
	assert.Zero(t, strings.Compare(want, got))
}
