//go:build e2e

package maas

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/capi"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// The cluster is moved into itself, as one that began in a bootstrap cluster is.
func TestMaasClusterctlMove(t *testing.T) {
	c := newCluster(t)
	c.generateWithDNS("")
	c.useOwnSecret()
	c.manageFromWorkload()
	c.awaitRunning(2)
	before := c.inMAAS()

	_, err := capi.Clusterctl(t.Context(), c.Lab, nil, "move", "--namespace="+c.Namespace, "--to-kubeconfig="+c.workload.kubeconfigFile)
	require.NoError(t, err)
	var left maasv1.MaasMachineList
	require.NoError(t, c.Client.List(t.Context(), &left))
	require.Empty(t, left.Items)

	c.management = client.NewNamespacedClient(c.workload.client, c.Namespace)
	c.requireRecord(c.awaitRunning(2))
	assert.Equal(t, before.Machines, c.inMAAS().Machines, "no server is released, allocated or deployed again")

	require.NoError(t, c.management.Delete(t.Context(), c.object()))
	require.NoError(t, kube.WaitGone(t.Context(), c.management, c.object()))
	c.requireNothingLeft()
}

// manageFromWorkload makes the workload cluster a management cluster. It has no kubelet, so the
// managers run as processes, and the webhooks that would reach their pods are removed.
func (c *cluster) manageFromWorkload() {
	t, kubeconfig := c.t, c.workload.kubeconfigFile
	kubectl := func(args ...string) {
		_, err := c.Lab.Exec(t.Context(), "kubectl", append(args, "--kubeconfig="+kubeconfig)...)
		require.NoError(t, err)
	}
	kubectl("apply", "--server-side", "--filename="+c.Lab.Binary("cert-manager-crds")+"/")
	require.NoError(t, capi.Init(t.Context(), c.Lab, kubeconfig))
	kubectl("delete", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "--all")

	certificates := t.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	require.NoError(t, err)
	require.NoError(t, lab.WriteFile(filepath.Join(certificates, corev1.TLSCertKey), certificate, 0o600))
	require.NoError(t, lab.WriteFile(filepath.Join(certificates, corev1.TLSPrivateKeyKey), key, 0o600))

	run := func(program string, flags ...string) {
		process := lab.Process{Name: c.name + "-" + program, Command: append([]string{program}, flags...), Env: []string{"KUBECONFIG=" + kubeconfig}}
		t.Cleanup(func() { assert.NoError(t, c.Lab.Kill(context.WithoutCancel(t.Context()), process.Name)) })
		require.NoError(t, c.Lab.Run(t.Context(), process))
	}
	for _, m := range capi.Managers {
		port, err := c.Lab.Port(c.name + "-" + m.Program)
		require.NoError(t, err)
		run(m.Program, "--webhook-cert-dir="+certificates, fmt.Sprintf("--webhook-port=%d", port), "--diagnostics-address=0", "--health-addr=0")
	}
	// With no default Secret, the cluster works only if its own has moved with it.
	run("capi-maas-operator", "--default-credentials=")
}
