//go:build e2e

package guests_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/demo/guests"
)

const markPlay = "- hosts: all\n  gather_facts: false\n  tasks:\n  - ansible.builtin.shell: touch /etc/patched\n"

// Each mistake would have hit the guests of a host that nobody had drained.
func TestGuestsMistakesEndInARefusal(t *testing.T) {
	f := start(t, 3)
	c1, c2, c3 := f.rack.Hosts[0], f.rack.Hosts[1], f.rack.Hosts[2]
	booted, err := f.rack.Boot(t.Context(), guests.OnDisk(c1), guests.OnDisk(c3))
	require.NoError(t, err)
	f.Create(&dataplanev1.OpenStackDataPlaneService{ObjectMeta: named("patch"), Spec: dataplanev1.OpenStackDataPlaneServiceSpec{Play: markPlay}})
	rackyard, hv := f.Plugin(), &hypervisorv1.Hypervisor{ObjectMeta: named(c2)}
	f.WaitCondition(hv, hypervisorv1.PatchableCondition, metav1.ConditionTrue, hypervisorv1.ReasonMatched)
	assert.Contains(t, hv.Status.Condition(hypervisorv1.PatchableCondition).Message, "compute_id")

	t.Log("two BMCs are swapped")
	f.enrollBMCs(map[string]string{c2: c3, c3: c2})
	f.WaitCondition(hv, meta.ReadyCondition, metav1.ConditionFalse, hypervisorv1.ReasonOtherHost)
	assert.Regexp(t, "^Not Ready\n +hypervisor/", rackyard(3, "status"))
	rackyard(3, "tree", c2)
	rackyard(0, "drain", c2, "--yes")
	assert.Contains(t, rackyard(3, "power", "cycle", c2, "--claim", "hypervisor-"+c2, "--yes"), "is host "+c3)
	rackyard(0, "undrain", c2)
	f.enrollBMCs(map[string]string{c2: c2, c3: c3})
	f.WaitReady(hv)

	t.Log("two SSH addresses are swapped")
	f.setAddresses(map[string]string{c2: c3, c3: c2})
	f.WaitCondition(hv, hypervisorv1.PatchableCondition, metav1.ConditionFalse, hypervisorv1.ReasonOtherHost)
	t.Log("\n" + f.Kubectl("get", "hypervisors"))
	assert.Contains(t, rackyard(3, "rollout", "start", "--host", c2, "--service", "patch", "--yes"), "reaches host "+c3)
	f.Kubectl("delete", "hypervisorrollouts", "--all")
	assert.Contains(t, rackyard(3, "deploy", c2, "--service", "patch", "--yes"), "reaches host "+c3)
	byHand := &dataplanev1.OpenStackDataPlaneDeployment{
		ObjectMeta: named("by-hand"), Spec: dataplanev1.OpenStackDataPlaneDeploymentSpec{Nodes: []string{c2}, ServicesOverride: []string{"patch"}},
	}
	f.Create(byHand)
	f.WaitCondition(byHand, meta.StalledCondition, metav1.ConditionTrue, dataplanev1.ReasonHostsFailed)
	assert.Equal(t, dataplanev1.ReasonWrongHost, byHand.Status.Hosts[0].Failure.Reason)
	f.setAddresses(map[string]string{c2: c2, c3: c3})
	f.WaitCondition(hv, hypervisorv1.PatchableCondition, metav1.ConditionTrue, hypervisorv1.ReasonMatched)
	f.WaitReady(hv)

	t.Log("the machine at an address changes after it was identified")
	f.run(c2, "hostname elsewhere")
	assert.Contains(t, rackyard(3, "rollout", "start", "patch", "--host", c2, "--service", "patch", "--yes"), `"elsewhere", so nothing ran there`)
	require.NoError(t, f.rack.InService(t.Context()))
	f.run(c2, "test ! -e /etc/patched")

	t.Log("the same rollout patches the right machine")
	f.run(c2, "hostname "+c2)
	rackyard(0, "rollout", "resume", "patch", "--retry")
	rackyard(0, "rollout", "status", "patch")
	f.run(c2, "rm /etc/patched")

	t.Log("only nova-compute dies, under a guest with a local disk")
	assert.Contains(t, rackyard(3, "failover", c1, "--yes"), "HostUp")
	f.run(c1, `for p in /proc/[0-9]*; do if grep -qas 'lab/nova-comput[e]' $p/cmdline; then kill -9 ${p#/proc/}; fi; done`)
	dead := &hypervisorv1.Hypervisor{ObjectMeta: named(c1)}
	f.WaitCondition(dead, meta.ReadyCondition, metav1.ConditionFalse, hypervisorv1.ReasonHostDown)
	assert.Contains(t, rackyard(3, "status"), "Down, with 1 server")
	assert.Contains(t, rackyard(3, "drain", c1, "--dry-run"), "HostDown")
	rackyard(3, "failover", c1, "--dry-run")
	assert.Contains(t, rackyard(3, "failover", c1, "--yes"), "0 of 1 servers can be evacuated, and the BMC says On")
	manifest := &hypervisorv1.Failover{ObjectMeta: named("by-hand"), Spec: hypervisorv1.FailoverSpec{Hypervisor: c1}}
	f.Create(manifest)
	f.WaitCondition(manifest, meta.StalledCondition, metav1.ConditionTrue, hypervisorv1.ReasonNothingToRecover)
	f.Delete(manifest)

	require.NoError(t, f.rack.CheckUndisturbed(t.Context(), booted...))
	for _, host := range f.rack.Hosts {
		f.run(host, "test ! -e /etc/patched")
		server, err := f.rack.BMCs[host].Server(t.Context())
		require.NoError(t, err)
		assert.Empty(t, server.Boots, host)
	}
	// The clean-up needs it, to delete the guest.
	f.run(c1, "setsid python3 /etc/lab/nova-compute --config-file=/etc/nova/nova.conf > /dev/null 2>&1 &")
	f.WaitReady(dead)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// enrollBMCs enrolls the nodes of some hosts anew, each with the BMC of the host that it maps to.
func (f *fixture) enrollBMCs(bmcOf map[string]string) {
	f.t.Helper()
	for host := range bmcOf {
		f.Kubectl("delete", "redfishendpoint/"+host, "baremetalnode/"+host, "--ignore-not-found", "--wait=false")
	}
	for host := range bmcOf {
		f.WaitGone(f.rack.BMCs[host].Endpoint())
		f.WaitGone(f.rack.BMCs[host].Node())
	}
	for host, other := range bmcOf {
		endpoint := f.rack.BMCs[other].Endpoint()
		endpoint.Name = host
		f.Create(f.rack.BMCs[host].Node(), endpoint)
	}
}

// setAddresses gives the data plane nodes of some hosts the address of the host that each maps to.
func (f *fixture) setAddresses(addressOf map[string]string) {
	f.t.Helper()
	for host, other := range addressOf {
		node := &dataplanev1.OpenStackDataPlaneNode{ObjectMeta: named(host)}
		f.Update(node, func() { node.Spec.AnsibleHost = f.rack.Machines[other].Address })
	}
}
