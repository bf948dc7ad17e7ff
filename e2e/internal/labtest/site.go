package labtest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/site"
)

// Site starts whole servers, and makes the namespace for their objects. Both go when the test ends.
func Site(tb testing.TB, spec site.Spec) (*site.Site, *Env) {
	tb.Helper()
	spec.Name = UniqueName(tb)
	hosts, err := site.Start(tb.Context(), Lab(tb), spec)
	tb.Cleanup(func() { assert.NoError(tb, hosts.Remove(context.WithoutCancel(tb.Context()))) })
	require.NoError(tb, err)

	env := New(tb, site.APIs...)
	tb.Cleanup(func() {
		// A fenced node would keep the namespace of a failed test from going.
		_, err := env.Lab.Exec(context.WithoutCancel(tb.Context()), "kubectl", "annotate", "baremetalnodes", "--all", "--namespace", env.Namespace,
			baremetalv1.FenceAnnotation+"-", "--overwrite", "baremetal.rackyard.io/unfenced-by=clean-up")
		assert.NoError(tb, err)
	})
	return hosts, env
}
