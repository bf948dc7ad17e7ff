//go:build e2e

package maas

import (
	"context"
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/capi"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

// cluster is one generated cluster, named as its namespace is.
type cluster struct {
	*labtest.Env

	t        *testing.T
	name     string
	sim      capi.MAAS
	workload *workload
	// management is the cluster that holds the objects, which a move changes.
	management client.Client
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	e := labtest.New(t, maasv1.AddToScheme, clusterv1.AddToScheme)
	sim, err := capi.Shared(e.Lab)
	require.NoError(t, err)
	c := &cluster{Env: e, t: t, name: e.Namespace, sim: sim, management: e.Client}
	c.workload = startWorkload(c)
	return c
}

// generate applies the output of `clusterctl generate cluster` for one worker, unchanged.
func (c *cluster) generate(flavor string, variables ...string) {
	c.t.Helper()
	manifests, err := capi.Cluster{Namespace: c.name, Name: c.name, Flavor: flavor, Workers: 1, Variables: variables}.Generate(c.t.Context(), c.Lab)
	require.NoError(c.t, err)
	c.Apply(manifests)
}

// generateWithDNS gives Cluster API a kubeconfig with the API server's address, since no
// resolver serves the simulator's records.
func (c *cluster) generateWithDNS(flavor string, variables ...string) {
	c.t.Helper()
	c.Create(c.secret("kubeconfig", map[string][]byte{"value": c.workload.kubeconfig}))
	c.generate(flavor, variables...)
}

func (c *cluster) generateWithEndpoint() {
	c.t.Helper()
	host, port, err := net.SplitHostPort(c.workload.address)
	require.NoError(c.t, err)
	c.generate("supplied-endpoint", "MAAS_API_KEY="+capi.UserKey, "CONTROL_PLANE_ENDPOINT_HOST="+host, "CONTROL_PLANE_ENDPOINT_PORT="+port)
}

func (c *cluster) object() *clusterv1.Cluster {
	return &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: c.name}}
}

func (c *cluster) maasCluster() *maasv1.MaasCluster {
	return &maasv1.MaasCluster{ObjectMeta: metav1.ObjectMeta{Name: c.name}}
}

func (c *cluster) inMAAS() capi.State {
	c.t.Helper()
	state, err := c.sim.State(c.t.Context())
	require.NoError(c.t, err)
	require.Empty(c.t, state.Incidents)
	return state.Of(c.name)
}

// awaitRunning waits for that many Machines, all Running with a Node, and then requires that
// MAAS holds exactly their servers.
func (c *cluster) awaitRunning(count int) []clusterv1.Machine {
	c.t.Helper()
	var machines clusterv1.MachineList
	c.Eventually(fmt.Sprintf("%d Machines are Running", count), func(ctx context.Context) error {
		if err := c.management.List(ctx, &machines); err != nil {
			return err
		}
		for _, m := range machines.Items {
			if m.Status.Phase != string(clusterv1.MachinePhaseRunning) || !m.Status.NodeRef.IsDefined() {
				return fmt.Errorf("%s is %s", m.Name, m.Status.Phase)
			}
		}
		if len(machines.Items) != count {
			return fmt.Errorf("there are %d", len(machines.Items))
		}
		return nil
	})

	var want, got []string
	for _, m := range machines.Items {
		want = append(want, fmt.Sprintf("%s %s Deployed %s", m.Spec.ProviderID, m.Status.NodeRef.Name, capi.Image))
	}
	for _, s := range c.inMAAS().Machines {
		got = append(got, fmt.Sprintf("maas:///%s/%s %s %s %s/%s", s.Zone, s.SystemID, s.Hostname, s.Status, s.OS, s.Series))
	}
	require.ElementsMatch(c.t, want, got)
	return machines.Items
}

// requireRecord requires one record, under the Cluster's endpoint, with the control plane's address.
func (c *cluster) requireRecord(machines []clusterv1.Machine) {
	c.t.Helper()
	cluster := c.object()
	require.NoError(c.t, c.management.Get(c.t.Context(), client.ObjectKeyFromObject(cluster), cluster))
	var want []string
	for _, m := range machines {
		for _, address := range m.Status.Addresses {
			if metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel) && address.Type == clusterv1.MachineInternalIP {
				want = append(want, address.Address)
			}
		}
	}
	slices.Sort(want)
	require.NotEmpty(c.t, want)
	assert.Equal(c.t, map[string][]string{cluster.Spec.ControlPlaneEndpoint.Host: want}, c.inMAAS().Records)
}

// requireNothingLeft does not wait: by the time that the objects have gone, MAAS must be done.
func (c *cluster) requireNothingLeft() {
	c.t.Helper()
	state := c.inMAAS()
	assert.Empty(c.t, state.Machines)
	assert.Empty(c.t, state.Records)
}

func (c *cluster) scale(workers int) {
	c.t.Helper()
	c.Kubectl("scale", "machinedeployment", c.name+"-md-0", fmt.Sprintf("--replicas=%d", workers))
}

// useOwnSecret moves the cluster from the provider's default Secret to one of its own.
func (c *cluster) useOwnSecret() *corev1.Secret {
	c.t.Helper()
	secret := kube.Secret("credentials", map[string]string{"MAAS_ENDPOINT": c.sim.URL(), "MAAS_API_KEY": capi.AdminKey})
	c.Create(secret)
	maasCluster := c.maasCluster()
	c.Update(maasCluster, func() { maasCluster.Spec.CredentialsRef = &meta.LocalObjectReference{Name: secret.Name} })
	return secret
}

func (c *cluster) onlyWorkerHasCPUs(cpus int32) lab.Probe {
	return func(ctx context.Context) error {
		var workers maasv1.MaasMachineList
		if err := c.Client.List(ctx, &workers, client.HasLabels{clusterv1.MachineDeploymentNameLabel}); err != nil {
			return err
		}
		if len(workers.Items) != 1 || workers.Items[0].Spec.MinCPU != cpus {
			return fmt.Errorf("there are %d workers, not only the new one", len(workers.Items))
		}
		return nil
	}
}
