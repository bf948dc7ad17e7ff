package lifecycle_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hvv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/lifecycle"
)

func TestTheGateStaysAsItWasWhenARemovalBegins(t *testing.T) {
	hv := &hvv1.Hypervisor{}
	lifecycle.Annotate(hv, lifecycle.RemovedAnnotation, "c1 c1.example.test")
	for _, wasOpen := range []bool{false, true} {
		open, err := lifecycle.Gate{}.Open(t.Context(), &hvv1.Fleet{}, hv, wasOpen)
		require.NoError(t, err)
		assert.Equal(t, wasOpen, open)
	}
}
