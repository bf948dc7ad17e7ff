package names_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/rackyard/rackyard/pkg/names"
)

func TestNamesNeverChange(t *testing.T) {
	assert.Equal(t, "heat-api", names.Label("heat", "api"))
	assert.Equal(t, "c1.example.test-drain", names.Subdomain("c1.example.test", "drain"))
	assert.Equal(t, "c1-example-test-drain-1c4c1717a8", names.Label("c1.example.test", "drain"))
	assert.Equal(t, "dell-inc-cf4a2c3649", names.LabelValue("Dell Inc."))
	assert.Equal(t, "R750", names.LabelValue("R750"))
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	long := rapid.Map(rapid.String(), func(tail string) string { return strings.Repeat("x", 250) + tail })
	parts := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.StringMatching(`[ab.-]{0,3}`), long), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		a, b := parts.Draw(t, "a"), parts.Draw(t, "b")
		assert.Empty(t, validation.IsDNS1123Label(names.Label(a...)))
		assert.Empty(t, validation.IsDNS1123Label(names.Unique(a...)))
		assert.Empty(t, validation.IsDNS1123Subdomain(names.Subdomain(a...)))
		assert.Empty(t, validation.IsValidLabelValue(names.LabelValue(a[0])))
		assert.Equal(t, slices.Equal(a, b), names.Unique(a...) == names.Unique(b...))
	})
}
