package deployment

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
)

func TestOutdatedIsAdvisedOnlyWhereRevisionsTellWhatIsLeft(t *testing.T) {
	assert.Contains(t, remedy(v1.OpenStackDataPlaneDeploymentSpec{}), "Outdated")
	for name, spec := range map[string]v1.OpenStackDataPlaneDeploymentSpec{
		"dry run":        {DryRun: true},
		"tags":           {AnsibleFilters: v1.AnsibleFilters{AnsibleTags: "a"}},
		"skipped tags":   {AnsibleFilters: v1.AnsibleFilters{AnsibleSkipTags: "a"}},
		"variables":      {AnsibleExtraVars: &runtime.RawExtension{Raw: []byte(`{"a": 1}`)}},
		"other services": {ServicesOverride: []string{"patch"}},
	} {
		assert.NotContains(t, remedy(spec), "Outdated", name)
	}
}
