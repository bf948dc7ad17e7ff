package secrets_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/rackyard/rackyard/pkg/secrets"
)

func TestValueDropsOnlyAFinalLineBreak(t *testing.T) {
	for stored, want := range map[string]string{
		"word\n":          "word",
		" two words ":     " two words ",
		" two words \r\n": " two words ",
		"two\nlines\n":    "two\nlines",
		" \n":             "",
		"":                "",
	} {
		value, err := secrets.Value(&corev1.Secret{Data: map[string][]byte{"password": []byte(stored)}}, "password")
		assert.Equal(t, want, value)
		assert.Equal(t, want == "", err != nil, "%q: %v", stored, err)
	}
}
