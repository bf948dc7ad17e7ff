package controller_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/internal/testenv"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maassim"
)

func TestEachBadCredentialHasItsOwnReason(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	closed, website := httptest.NewServer(nil), httptest.NewServer(http.NotFoundHandler())
	secure := httptest.NewTLSServer(s.sim)
	closed.Close()
	t.Cleanup(website.Close)
	t.Cleanup(secure.Close)

	for _, step := range []struct{ key, value, reason string }{
		{"MAAS_API_KEY", "hunter2", meta.ReasonSecretInvalid},
		{"MAAS_API_KEY", "admin-consumer:admin-token:hunter2", meta.ReasonCredentialsRejected},
		{"MAAS_API_KEY", maassim.AdminKey, maasv1.ReasonProvisioned},
		{"MAAS_ENDPOINT", closed.URL, meta.ReasonUnreachable},
		{"MAAS_ENDPOINT", website.URL, maasv1.ReasonWrongEndpoint},
		{"MAAS_ENDPOINT", secure.URL + "/MAAS/", meta.ReasonCertificateUntrusted},
		{"ca.crt", "not PEM", meta.ReasonSecretInvalid},
		{"ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})), maasv1.ReasonProvisioned},
	} {
		s.setSecret(step.key, step.value)
		s.awaitReason(s.maasCluster, step.reason)
	}
}

func TestTheDefaultSecretIsFollowedOnRotation(t *testing.T) {
	s := newSite(t)
	s.opts.DefaultCredentials = client.ObjectKeyFromObject(s.secret)
	s.open(withDNS)
	m := s.deployed("cp", controlPlane)

	s.sim.ReplaceKey(maassim.AdminKey, "new:key:hunter2")
	s.awaitReason(s.maasCluster, meta.ReasonCredentialsRejected)
	s.awaitCondition(m, maasv1.ServerObservedCondition, metav1.ConditionFalse, meta.ReasonCredentialsRejected)
	s.setSecret("MAAS_API_KEY", "new:key:hunter2")
	s.awaitCondition(m, maasv1.ServerObservedCondition, metav1.ConditionTrue, maasv1.ReasonObserved)
	s.remove(m, s.maasCluster)
	assert.Empty(t, s.sim.State().Taken())
}

func TestTheClusterMayMoveToAnotherSecret(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	m := s.deployed("worker")
	testenv.Update(t, s, s.maasCluster, func() { s.maasCluster.Spec.CredentialsRef.Name = "next" })
	s.awaitReason(s.maasCluster, meta.ReasonSecretMissing)
	testenv.Await(t, s, s.secret, "be let go", func() bool { return len(s.secret.Finalizers)+len(s.secret.Labels) == 0 })

	next := s.secret.DeepCopy()
	next.ObjectMeta = s.named("next")
	s.create(next)
	s.remove(s.secret, m)
	assert.Empty(t, s.sim.State().Taken())
}

func TestAnotherUsersKeyDoesNotMakeTheServerLookLost(t *testing.T) {
	s := newSite(t)
	s.setSecret("MAAS_API_KEY", maassim.UserKey)
	s.open(withEndpoint)
	m := s.deployed("worker")

	s.setSecret("MAAS_API_KEY", maassim.OtherKey)
	s.beginDeleting(m)
	assert.Contains(t, s.awaitReason(m, meta.ReasonPermissionDenied), "use a key of user")
	s.setSecret("MAAS_API_KEY", maassim.UserKey)
	testenv.AwaitGone(t, s, m)
	assert.Empty(t, s.sim.State().Taken())
}

func TestAnOutageLeavesRunningMachinesReadyAndHoldsTheirDeletion(t *testing.T) {
	s := newSite(t)
	s.open(withEndpoint)
	running, leaving := s.deployed("running"), s.deployed("leaving")

	s.sim.Inject(maassim.Fault{Status: http.StatusServiceUnavailable, Body: "No rack controller"})
	s.awaitReason(s.maasCluster, maasv1.ReasonUnavailable)
	s.awaitCondition(running, maasv1.ServerObservedCondition, metav1.ConditionFalse, maasv1.ReasonUnavailable)
	assert.True(t, running.Status.IsReady(running.Generation))
	unborn := s.addMachine("unborn")
	s.awaitReason(unborn, maasv1.ReasonUnavailable)
	s.remove(unborn)
	s.beginDeleting(leaving)
	s.awaitReason(leaving, maasv1.ReasonUnavailable)

	s.sim.Heal()
	s.awaitCondition(running, maasv1.ServerObservedCondition, metav1.ConditionTrue, maasv1.ReasonObserved)
	testenv.AwaitGone(t, s, leaving)
	assert.Equal(t, []string{running.Status.SystemID}, s.sim.State().Taken())
}
