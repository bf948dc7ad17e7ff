//go:build e2e

package maas

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/capi"
	"github.com/rackyard/rackyard/e2e/internal/kube"
)

const (
	providerNamespace = "capmaas-system"
	// The provider's Deployment and its ServiceAccount have this name.
	providerName = "rackyard-" + provider
)

// A cluster on the default key is moved to where the first release is installed, and that is upgraded twice.
func TestMaasClusterctlUpgrade(t *testing.T) {
	// clusterctl moves nothing to a provider that is older than the lab's.
	const first, second, third = "v0.1.1", "v0.1.2", "v0.1.3"
	c := newCluster(t)
	for release, folder := range map[string]string{first: "e2e/maas/testdata/first-release", second: "deploy/capi/components", third: "deploy/capi/components"} {
		require.NoError(t, capi.AddRelease(t.Context(), c.Lab, release, folder))
	}
	upgrade := func(release string, variables ...string) error {
		_, err := capi.FreshClusterctl(t.Context(), c.Lab, variables, "upgrade", "apply", "--infrastructure=maas:"+release, "--kubeconfig="+c.workload.kubeconfigFile)
		return err
	}
	c.generateWithDNS("")
	c.manageFromWorkload(first)
	c.awaitRunning(2)
	before := c.inMAAS()
	c.moveToWorkload()

	require.ErrorContains(t, upgrade(second, "MAAS_ENDPOINT="+c.sim.URL(), "MAAS_API_KEY=rotated:long:ago"), "[MAAS_ALLOWED_NAMESPACES] is not set")
	require.Equal(t, capi.AdminKey, string(c.defaultSecret().Data["MAAS_API_KEY"]))

	// These are the manual's steps.
	secret := c.defaultSecret()
	delete(secret.Labels, "clusterctl.cluster.x-k8s.io")
	require.NoError(t, c.workload.client.Update(t.Context(), secret))
	require.NoError(t, upgrade(second, "MAAS_ENDPOINT=", "MAAS_API_KEY=", "MAAS_ALLOWED_NAMESPACES=another"))
	stop := c.runInstalledProvider()
	c.awaitReason(maasv1.ReasonNamespaceNotAllowed)
	secret = c.defaultSecret()
	secret.Data["MAAS_ALLOWED_NAMESPACES"] = []byte(c.Namespace)
	require.NoError(t, c.workload.client.Update(t.Context(), secret))
	c.awaitReason(maasv1.ReasonProvisioned)
	stop()

	require.NoError(t, upgrade(third, "MAAS_ENDPOINT=", "MAAS_API_KEY=rotated:long:ago", "MAAS_ALLOWED_NAMESPACES=*"))
	c.runInstalledProvider()
	assert.Equal(t, secret.Data, c.defaultSecret().Data)
	c.requireRecord(c.awaitRunning(2))
	assert.Equal(t, before.Machines, c.inMAAS().Machines, "no server is released, allocated or deployed again")
	c.deleteMoved()
}

func (c *cluster) defaultSecret() *corev1.Secret {
	c.t.Helper()
	secret := &corev1.Secret{}
	require.NoError(c.t, c.workload.client.Get(c.t.Context(), client.ObjectKey{Namespace: providerNamespace, Name: "maas-credentials"}, secret))
	return secret
}

// runInstalledProvider stands in for the Deployment's pod, with its rights and its flags for
// credentials. It returns once the provider has taken the install variables.
func (c *cluster) runInstalledProvider() (stop func()) {
	t := c.t
	var deployment appsv1.Deployment
	require.NoError(t, c.workload.client.Get(t.Context(), client.ObjectKey{Namespace: providerNamespace, Name: providerName}, &deployment))
	flags := slices.DeleteFunc(deployment.Spec.Template.Spec.Containers[0].Args, func(flag string) bool { return !strings.Contains(flag, "-credentials=") })
	for i, flag := range flags {
		flags[i] = strings.ReplaceAll(flag, "$(POD_NAMESPACE)", providerNamespace)
	}

	config, err := clientcmd.Load(c.workload.kubeconfig)
	require.NoError(t, err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Impersonate = "system:serviceaccount:" + providerNamespace + ":" + providerName
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, kubeconfig))

	variables := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: providerNamespace, Name: "maas-install-variables"}}
	require.NoError(t, c.workload.client.Get(t.Context(), client.ObjectKeyFromObject(variables), variables))
	stop = c.runOn(kubeconfig, provider, flags...)
	require.NoError(t, kube.WaitGone(t.Context(), c.workload.client, variables))
	return stop
}
