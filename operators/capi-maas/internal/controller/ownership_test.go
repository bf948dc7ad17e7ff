package controller_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/internal/faults"
	"github.com/rackyard/rackyard/internal/testenv"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maassim"
)

func TestAServerThatWasTakenAwayIsLeftAlone(t *testing.T) {
	for name, test := range map[string]struct {
		key      string
		takeAway func(*maassim.MAAS, string)
	}{
		"given to another user":               {maassim.AdminKey, func(sim *maassim.MAAS, id string) { sim.Reassign(id, "other") }},
		"hidden from an ordinary key":         {maassim.UserKey, func(sim *maassim.MAAS, id string) { sim.Reassign(id, "other") }},
		"deployed anew by the key's own user": {maassim.AdminKey, func(sim *maassim.MAAS, id string) { sim.Reassign(id, "admin") }},
		"released":                            {maassim.AdminKey, func(sim *maassim.MAAS, id string) { sim.Reassign(id, "") }},
		"deleted":                             {maassim.AdminKey, (*maassim.MAAS).Remove},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.setSecret("MAAS_API_KEY", test.key)
			s.open(withEndpoint)
			m := s.deployed("worker")
			s.sim.Add(maassim.Machine{})

			test.takeAway(s.sim, m.Status.SystemID)
			before, writes := s.sim.State().Machines, s.run.Writes().Outside
			s.awaitReason(m, maasv1.ReasonServerLost)
			assert.Empty(t, m.Status.Addresses)
			s.remove(m)
			assert.Equal(t, before, s.sim.State().Machines)
			assert.Equal(t, writes, s.run.Writes().Outside)
		})
	}
}

func TestRescueModeAndLocksAreRespected(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	m := s.deployed("worker")
	become := func(statuses ...maassim.Status) {
		for _, status := range statuses {
			s.sim.Edit(m.Status.SystemID, func(server *maassim.Machine) { server.Status = status })
		}
	}

	become(maassim.EnteringRescueMode, maassim.RescueMode)
	s.awaitReason(m, maasv1.ReasonRescueMode)
	s.beginDeleting(m)
	testenv.Await(t, s, m, "wait with its deletion", func() bool { return m.Status.IsStalled(m.Generation) && m.DeletionTimestamp != nil })

	s.sim.Edit(m.Status.SystemID, func(server *maassim.Machine) { server.Locked = true })
	become(maassim.ExitingRescueMode, maassim.Deployed)
	s.awaitReason(m, maasv1.ReasonLocked)
	assert.Zero(t, s.sim.State().Calls["release"])

	s.sim.Edit(m.Status.SystemID, func(server *maassim.Machine) { server.Locked = false })
	testenv.AwaitGone(t, s, m)
	assert.Empty(t, s.sim.State().Taken())
}

func TestAFailedReleaseHoldsTheDeletion(t *testing.T) {
	for _, defect := range []maassim.Defect{maassim.FailsToErase, maassim.FailsToPowerOff} {
		t.Run(string(defect), func(t *testing.T) {
			s := newSite(t)
			s.open(withEndpoint)
			m := s.deployed("worker", wanting(func(spec *maasv1.MaasMachineSpec) { spec.EraseOnRelease = maasv1.EraseQuick }))
			s.sim.Edit(m.Status.SystemID, func(server *maassim.Machine) { server.Defect = defect })

			s.beginDeleting(m)
			s.awaitReason(m, maasv1.ReasonReleaseFailed)
			assert.Equal(t, "quick", s.serverOf(m).Erased)
			s.sim.Reassign(m.Status.SystemID, "")
			testenv.AwaitGone(t, s, m)
			assert.Equal(t, 1, s.sim.State().Calls["release"])
		})
	}
}

func TestACopiedManifestHasNoHoldOnTheServer(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	original := s.deployed("original")
	copied := s.addMachine("copy", func(_ *clusterv1.Machine, m *maasv1.MaasMachine) {
		m.Annotations, m.Spec = original.Annotations, original.Spec
	})
	s.awaitReason(copied, maasv1.ReasonAdoptionRefused)
	s.remove(copied)
	assert.Equal(t, maassim.Deployed, s.serverOf(original).Status)
}

// inherit returns a MaasMachine as another provider leaves it: a providerID, and no token anywhere.
func (s *site) inherit(name, owner string, options ...machineOption) *maasv1.MaasMachine {
	id := s.sim.Add(maassim.Machine{})
	s.sim.Reassign(id, owner)
	return s.addMachine(name, append(options, wanting(func(spec *maasv1.MaasMachineSpec) {
		spec.Image, spec.SystemID, spec.ProviderID = "ubuntu/noble", id, "maas:///old-zone/"+id
	}))...)
}

func TestAdoption(t *testing.T) {
	s := newSite(t)
	s.addCluster(maasv1.MaasClusterSpec{DNSDomain: maassim.Domain, ControlPlaneEndpoint: maasv1.APIEndpoint{Host: "prod-0a1b2c.maas", Port: 6443}})
	ours, theirs, reused := s.inherit("ours", "admin", controlPlane), s.inherit("theirs", "other"), s.inherit("reused", "admin")
	s.sim.Edit(reused.Spec.SystemID, func(server *maassim.Machine) { server.Series = "jammy" })
	addresses := s.sim.State().Machine(ours.Spec.SystemID).Addresses
	s.sim.SetRecord("prod-0a1b2c.maas", addresses...)
	testenv.UpdateStatus(t, s, ours, func() {
		ours.Status.Conditions = []metav1.Condition{{Type: "MachineDeployed", Status: metav1.ConditionTrue, Reason: "Old", LastTransitionTime: metav1.Now()}}
	})
	s.start()

	testenv.AwaitReady(t, s, ours)
	testenv.AwaitReady(t, s, s.maasCluster)
	assert.Equal(t, "maas:///old-zone/"+ours.Spec.SystemID, ours.Spec.ProviderID)
	assert.Nil(t, ours.Status.Condition("MachineDeployed"))
	assert.Contains(t, s.awaitReason(theirs, maasv1.ReasonAdoptionRefused), "user other")
	assert.Contains(t, s.awaitReason(reused, maasv1.ReasonAdoptionRefused), "not with image")
	s.awaitRecord(addresses...)
	assert.Zero(t, s.sim.State().Calls["deploy"]+s.sim.State().Calls["allocate"]+s.sim.State().Calls["PUT dnsresources"])

	s.sim.Edit(theirs.Spec.SystemID, func(server *maassim.Machine) { server.Series = "jammy" }) // A like image would hold the deletion.
	s.remove(ours, theirs, reused, s.maasCluster)
	assert.Equal(t, []string{theirs.Spec.SystemID, reused.Spec.SystemID}, s.sim.State().Taken())
	assert.Empty(t, s.sim.State().Records)
}

func TestARestoreWithoutStatusChangesNothingInMAAS(t *testing.T) {
	s := newSite(t)
	s.open(withDNS)
	running := s.deployed("running", controlPlane)
	s.sim.Freeze(true)
	s.sim.Add(maassim.Machine{})
	s.sim.Add(maassim.Machine{})
	installing := s.addMachine("installing")
	s.awaitReason(installing, maasv1.ReasonDeploying)
	s.awaitRecord(s.serverOf(running).Addresses...)
	s.run.Stop()
	writes := s.run.Writes().Outside

	faults.Restore(t, s, s.cluster, s.maasCluster, s.ownerOf(running), running, s.ownerOf(installing), installing)
	s.sim.Freeze(false)
	s.start()
	for _, obj := range []testenv.Object{s.maasCluster, running, installing} {
		testenv.AwaitReady(t, s, obj)
	}
	assert.True(t, running.Status.Initialization.Provisioned)
	assert.Equal(t, writes, s.run.Writes().Outside)
}

func TestANamesakeGetsAServerOfItsOwn(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	first := s.deployed("worker")
	s.run.Stop()
	testenv.Update(t, s, first, func() { first.Finalizers = nil })
	s.remove(first, s.ownerOf(first))

	s.start()
	second := s.deployed("worker")
	s.remove(second)
	assert.Equal(t, []string{first.Status.SystemID}, s.sim.State().Taken())
}

func TestPauseStopsEvenDeletion(t *testing.T) {
	s := newSite(t)
	s.open(withDNS)
	m := s.deployed("worker")
	s.awaitCondition(m, meta.PausedCondition, metav1.ConditionFalse, meta.ReasonNotPaused)

	// The deletion follows at once, so the cache may not have the pause yet.
	testenv.Update(t, s, s.cluster, func() { s.cluster.Spec.Paused = new(true) })
	s.beginDeleting(m, s.maasCluster)
	s.awaitCondition(m, meta.PausedCondition, metav1.ConditionTrue, meta.ReasonPaused)
	s.awaitCondition(s.maasCluster, meta.PausedCondition, metav1.ConditionTrue, meta.ReasonPaused)

	testenv.Update(t, s, m, func() { m.Annotations[clusterv1.PausedAnnotation] = "" })
	testenv.Update(t, s, s.cluster, func() { s.cluster.Spec.Paused = nil })
	s.awaitReason(s.maasCluster, maasv1.ReasonWaitingForMachines)
	assert.Equal(t, maassim.Deployed, s.serverOf(m).Status)

	testenv.Update(t, s, m, func() { delete(m.Annotations, clusterv1.PausedAnnotation) })
	testenv.AwaitGone(t, s, s.maasCluster)
	assert.Empty(t, s.sim.State().Taken())
	assert.Empty(t, s.sim.State().Records)
}

func TestADeletionByClusterctlMoveReleasesNothing(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	m := s.deployed("worker")
	testenv.Update(t, s, m, func() { m.Annotations[clusterctlv1.DeleteForMoveAnnotation] = "" })
	s.beginDeleting(s.cluster, m)
	s.run.Quiet(s, m)
	assert.Equal(t, maassim.Deployed, s.serverOf(m).Status)
}

func TestAMachineIsReleasedAfterAllItsParentsHaveGone(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	m := s.deployed("worker")
	testenv.Await(t, s, s.secret, "be protected", func() bool { return len(s.secret.Finalizers) > 0 })
	assert.Contains(t, s.secret.Labels, clusterctlv1.ClusterctlMoveLabel)

	s.run.Stop()
	testenv.Update(t, s, s.maasCluster, func() { s.maasCluster.Finalizers = nil })
	s.remove(s.cluster, s.maasCluster, s.ownerOf(m))
	s.beginDeleting(s.secret, m)
	s.start()
	testenv.AwaitGone(t, s, s.secret)
	require.Empty(t, s.sim.State().Taken())
}

func TestALeftOverObjectCannotAdoptAServerJustToReleaseIt(t *testing.T) {
	s := newSite(t)
	s.addCluster(withEndpoint)
	m := s.inherit("stale", "admin", func(_ *clusterv1.Machine, m *maasv1.MaasMachine) {
		m.Finalizers, m.Labels = []string{maasv1.MachineFinalizer}, map[string]string{clusterv1.ClusterNameLabel: "prod"}
	})
	s.beginDeleting(m)
	s.start()
	hint := regexp.MustCompile(`rackyard-token=(\S+)`).FindStringSubmatch(s.awaitReason(m, maasv1.ReasonAdoptionRefused))
	require.NotNil(t, hint)
	assert.Zero(t, s.run.Writes().Outside)

	s.sim.Edit(m.Spec.SystemID, func(server *maassim.Machine) { server.Annotations = map[string]string{"rackyard-token": hint[1]} })
	testenv.AwaitGone(t, s, m)
	assert.Empty(t, s.sim.State().Taken())
}

func TestATokenLostDuringDeploymentIsTakenBack(t *testing.T) {
	s := newSite(t)
	s.sim.Freeze(true)
	s.sim.Add(maassim.Machine{})
	s.sim.Add(maassim.Machine{})
	s.open(withEndpoint)
	kept, deleted := s.addMachine("kept"), s.addMachine("deleted")
	s.awaitReason(kept, maasv1.ReasonDeploying)
	s.awaitReason(deleted, maasv1.ReasonDeploying)
	s.run.Stop()

	testenv.Update(t, s, kept, func() { kept.Annotations = nil })
	testenv.Update(t, s, deleted, func() { deleted.Annotations = nil })
	s.beginDeleting(deleted)
	s.sim.Freeze(false)
	s.start()
	testenv.AwaitReady(t, s, kept)
	testenv.AwaitGone(t, s, deleted)
	assert.Equal(t, []string{kept.Status.SystemID}, s.sim.State().Taken())
}

func TestADeletionAfterARestartWaitsForAnAllocationUnderWay(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	m := s.addMachine("worker")
	s.awaitReason(m, maasv1.ReasonNoCapacity)
	s.run.Stop()
	time.Sleep(time.Until(m.CreationTimestamp.Add(3 * time.Second)))

	s.beginDeleting(m)
	s.start()
	s.awaitReason(m, maasv1.ReasonAllocationUnanswered)
	s.sim.Add(maassim.Machine{})
	s.allocateLate(m)
	testenv.AwaitGone(t, s, m)
	assert.Empty(t, s.sim.State().Taken())
}
