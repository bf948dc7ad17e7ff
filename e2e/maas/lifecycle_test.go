//go:build e2e

package maas

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/capi"
	"github.com/rackyard/rackyard/e2e/internal/kube"
)

func TestMaasDefaultTemplateScalesUpAndDown(t *testing.T) {
	c := newCluster(t)
	c.generateWithDNS("", "WORKER_MACHINE_TAG=k8s", "WORKER_MACHINE_RESOURCEPOOL=default")
	c.requireRecord(c.awaitRunning(2))
	c.WaitCondition(c.maasCluster(), maasv1.APIServerAvailableCondition, metav1.ConditionTrue, "")

	cluster := c.object()
	c.Get(cluster)
	assert.Contains(t, cluster.Status.FailureDomains, clusterv1.FailureDomain{Name: "az2", ControlPlane: new(false)})
	template := &maasv1.MaasMachineTemplate{ObjectMeta: metav1.ObjectMeta{Name: c.name + "-md-0"}}
	c.WaitReady(template)
	assert.Equal(t, "4Gi", template.Status.Capacity.Memory().String())

	c.scale(3)
	c.KillOperator("capi-maas")
	c.awaitRunning(4)
	c.scale(0)
	c.requireRecord(c.awaitRunning(1))

	last := c.inMAAS().Machines[0].SystemID
	c.Delete(c.object())
	c.requireNothingLeft()
	state, err := c.sim.State(t.Context())
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(state.Machines, func(s capi.Server) bool { return s.SystemID == last && s.Erased == "secure" }))
}

func TestMaasClusterClass(t *testing.T) {
	c := newCluster(t)
	c.generateWithDNS("topology")
	c.requireRecord(c.awaitRunning(2))

	// A changed variable has the topology controller dry-run and rotate our template.
	c.Kubectl("patch", "cluster", c.name, "--type=json", `--patch=[{"op": "replace", "path": "/spec/topology/variables/2/value/minCPU", "value": 4}]`)
	c.Eventually("the worker is replaced", c.onlyWorkerHasCPUs(4))
	c.requireRecord(c.awaitRunning(2))

	c.Delete(c.object())
	c.requireNothingLeft()
}

func TestMaasSuppliedEndpointAndNamespaceDeletion(t *testing.T) {
	c := newCluster(t)
	c.generateWithEndpoint()
	c.awaitRunning(2)
	state := c.inMAAS()
	assert.Empty(t, state.Records)
	for _, server := range state.Machines {
		assert.Equal(t, "user", server.Owner, "the key is not an administrator's")
	}

	// Everything is deleted at once, the Secret with the key included.
	require.NoError(t, kube.DeleteNamespace(t.Context(), c.Cluster, c.Namespace))
	c.requireNothingLeft()
}

func TestMaasDeletionOfSecretAndMaasClusterFirst(t *testing.T) {
	c := newCluster(t)
	c.generateWithDNS("")
	secret := c.useOwnSecret()
	machines := c.awaitRunning(2)

	require.NoError(t, c.Client.Delete(t.Context(), secret))
	require.NoError(t, c.Client.Delete(t.Context(), c.maasCluster()))
	c.WaitCondition(c.maasCluster(), "Ready", metav1.ConditionFalse, maasv1.ReasonWaitingForMachines)
	c.requireRecord(machines)

	c.Delete(c.object())
	c.requireNothingLeft()
	c.WaitGone(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secret.Name}})
}
