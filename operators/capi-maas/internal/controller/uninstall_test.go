package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/internal/faults"
	"github.com/rackyard/rackyard/internal/testenv"
)

func crdOf(plural, group string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group}}
}

// It deletes CRDs, and so has an API server of its own.
func TestUninstallingLeavesMAASAsItIs(t *testing.T) {
	t.Parallel()
	own := newEnv()
	t.Cleanup(func() { require.NoError(t, own.Stop()) })
	s := newSiteOn(t, own, faults.Undisturbed(t))
	s.open(withDNS)
	cp, _, worker := s.deployed("cp", controlPlane), s.deployed("other-cp", controlPlane), s.deployed("worker")
	testenv.Await(t, s, s.maasCluster, "list both addresses", func() bool { return len(s.maasCluster.Status.Network.Addresses) == 2 })
	s.awaitProtection()
	before := s.sim.State()

	// Cluster API's controller, or the garbage collector, passes on the deletion of each Machine.
	owner := s.ownerOf(worker)
	testenv.Update(t, s, owner, func() { owner.Finalizers = []string{"test.rackyard.io/hold"} })
	machines := crdOf("machines", "cluster.x-k8s.io")
	s.beginDeleting(machines)
	s.remove(worker, cp)
	s.awaitEvent(maasv1.ReasonUninstalling)
	s.run.Quiet(s, s.maasCluster)

	testenv.Update(t, s, owner, func() { owner.Finalizers = nil })
	testenv.AwaitGone(t, s, machines)
	s.remove(crdOf("maasmachines", maasv1.GroupVersion.Group), crdOf("maasclusters", maasv1.GroupVersion.Group))
	s.remove(s.secret)
	assert.Equal(t, before.Machines, s.sim.State().Machines)
	assert.Equal(t, before.Records, s.sim.State().Records)
}
