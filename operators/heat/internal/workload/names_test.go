package workload_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/rackyard/rackyard/operators/heat/internal/workload"
)

func TestNamesAreValidAndDistinct(t *testing.T) {
	assert.Equal(t, "heat-api", workload.Name("heat", "api"))
	rapid.Check(t, func(t *rapid.T) {
		owner := rapid.StringMatching(`[a-z0-9]([a-z0-9]{0,40}[.-]){0,5}[a-z0-9]`).Draw(t, "owner")
		name := workload.Name(owner, "engine-purge")
		assert.Empty(t, validation.IsDNS1035Label(name))
		assert.LessOrEqual(t, len(name), 52)
		assert.NotEqual(t, name, workload.Name(owner+"x", "engine-purge"))
		assert.NotEqual(t, name, workload.Name(owner, "db-purge"))
	})
}
