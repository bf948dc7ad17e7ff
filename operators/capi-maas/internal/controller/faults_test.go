package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/internal/faults"
	"github.com/rackyard/rackyard/internal/testenv"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maassim"
)

// footprint is what a cluster holds in MAAS, and what it has done there.
type footprint struct {
	Taken       []string
	Records     [][]string
	Deployments []int
}

func (s *site) footprint() footprint {
	state := s.sim.State()
	f := footprint{Taken: state.Taken()}
	for _, addresses := range state.Records {
		f.Records = append(f.Records, addresses)
	}
	for _, server := range state.Machines {
		f.Deployments = append(f.Deployments, server.Deployments)
	}
	return f
}

// A cluster is made, a deployment fails and is tried elsewhere, and everything is deleted at once.
func TestLifecycleFaults(t *testing.T) {
	faults.Sweep(t, func(t *testing.T, run *faults.Run) [2]footprint {
		s := newSiteIn(t, run)
		s.sim.Add(maassim.Machine{Defect: maassim.FailsToDeploy})
		s.sim.Add(maassim.Machine{})
		s.sim.Add(maassim.Machine{})
		s.open(withDNS)
		m := s.addMachine("cp", controlPlane, wanting(func(spec *maasv1.MaasMachineSpec) {
			spec.MaxDeployAttempts, spec.EraseOnRelease = 2, maasv1.EraseFull
		}))
		testenv.AwaitReady(t, s, m)
		s.awaitRecord(s.serverOf(m).Addresses...)
		testenv.Await(t, s, s.secret, "be protected", func() bool { return len(s.secret.Finalizers) > 0 })
		running := s.footprint()

		s.remove(s.secret, s.maasCluster, m)
		assert.Empty(t, s.footprint().Taken)
		assert.Empty(t, s.footprint().Records)
		return [2]footprint{running, s.footprint()}
	})
}

// A running machine is adopted and its Node linked, beside a template.
func TestAdoptionFaults(t *testing.T) {
	faults.Sweep(t, func(t *testing.T, run *faults.Run) footprint {
		s := newSiteIn(t, run)
		s.addKubeconfig()
		s.addCluster(withEndpoint)
		s.markProvisioned()
		m := s.inherit("worker", "admin")
		s.sim.Edit(m.Spec.SystemID, func(server *maassim.Machine) { server.Hostname = s.namespace })
		template := &maasv1.MaasMachineTemplate{ObjectMeta: s.named("workers")}
		template.Spec.Template.Spec.Image = image
		s.create(template, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}})
		s.start()

		testenv.AwaitReady(t, s, m)
		testenv.AwaitReady(t, s, template)
		s.awaitCondition(m, maasv1.NodeLinkedCondition, metav1.ConditionTrue, maasv1.ReasonLinked)
		s.awaitCondition(s.maasCluster, maasv1.APIServerAvailableCondition, metav1.ConditionTrue, maasv1.ReasonConnected)
		assert.Equal(t, m.Annotations[maasv1.TokenAnnotation], s.serverOf(m).Annotations["rackyard-token"])
		return s.footprint()
	})
}
