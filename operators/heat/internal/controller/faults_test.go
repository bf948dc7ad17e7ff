package controller_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/internal/faults"
	"github.com/rackyard/rackyard/internal/testenv"
)

type endState struct {
	Keystone string
	Syncs    []string
	Release  string
}

func (w *world) keystone() string {
	return strings.ReplaceAll(strings.Join(w.cloud.Describe(), "\n"), w.namespace, "ns")
}

func TestInstallUpgradeAndRotationUnderFaults(t *testing.T) {
	t.Parallel()
	faults.Sweep(t, func(t *testing.T, run *faults.Run) endState {
		w := newWorldIn(t, run).start().ready()
		key := w.value("heat-generated", "HeatAuthEncryptionKey")
		run.Secret(key, "rotated password")

		w.setSecret("own", "HeatPassword", "rotated password")
		w.edit(func(s *heatv1.HeatSpec) { s.Secret, s.Release, s.ContainerImage = "own", "2025.2", "heat:2" })
		w.ready()

		assert.Equal(t, "rotated password", w.keystonePassword("heat"))
		assert.Contains(t, w.value("heat-engine-config", "00-default.conf"), "auth_encryption_key = "+key+"\n")
		assert.Equal(t, "heat:2", w.pod("heat-engine").Containers[0].Image)
		return endState{Keystone: w.keystone(), Syncs: w.synced(), Release: w.heat.Status.Release}
	})
}

func TestRestoreRollsNothing(t *testing.T) {
	w := newWorld(t).start().ready()
	w.run.Stop()
	before, writes := get(w, "heat-engine", &appsv1.Deployment{}).Spec, w.run.Writes()

	faults.Restore(t, w, w.heat,
		get(w, "heat-generated", &corev1.Secret{}), get(w, "heat-state", &corev1.Secret{}),
		get(w, "heat-api", &heatv1.HeatAPI{}), get(w, "heat-cfnapi", &heatv1.HeatCfnAPI{}), get(w, "heat-engine", &heatv1.HeatEngine{}))
	w.startOperator()
	w.ready()

	assert.Equal(t, before, get(w, "heat-engine", &appsv1.Deployment{}).Spec)
	assert.Equal(t, writes.Outside, w.run.Writes().Outside)
	assert.Len(t, w.synced(), 1)
}

func TestDeletingWhileBrokenFinishes(t *testing.T) {
	w := newWorld(t).start().ready()
	registered := w.keystone()
	require.NoError(t, w.Delete(t.Context(), &corev1.Secret{ObjectMeta: w.named("keystone")}))
	w.reason(meta.ReasonSecretMissing)

	require.NoError(t, w.Delete(t.Context(), w.heat))
	testenv.AwaitGone(t, w, w.heat)
	assert.Equal(t, registered, w.keystone())
}

// everything sets each mutable field that leaves no trace once it is unset again.
func everything(s *heatv1.HeatSpec) {
	s.ImageProfile, s.RunAsUser, s.ContainerImage = heatv1.ProfileDebian, 105, "heat:other"
	s.ImagePullSecrets = []meta.LocalObjectReference{{Name: "pull"}}
	s.Database.TLS, s.Database.Galera, s.MessagingBus.TLS = true, true, true
	s.NotificationsBus = &heatv1.Bus{CredentialsRef: *ref("mq")}
	s.CABundleRef = &meta.SecretKeyReference{Name: "cert", Key: "tls.crt"}
	s.MemcachedServers, s.APITimeout, s.PasswordSelectors.Service = []string{"[fd00::1]:11211"}, 120, "Other"
	s.DBPurge, s.EnginePurge = heatv1.DBPurge{Age: 3, Schedule: "@weekly"}, heatv1.EnginePurge{Schedule: "@daily"}
	s.CustomConfig = heatv1.CustomConfig{CustomServiceConfig: "[DEFAULT]\ndebug = true", DefaultConfigOverwrite: map[string]string{"policy.yaml": "{}"}}
	s.ExtraMounts = []heatv1.Mount{{MountPath: "/plugins", PersistentVolumeClaimRef: ref("plugins")}}
	s.Placement = heatv1.Placement{
		NodeSelector: map[string]string{"a": "b"}, Tolerations: []corev1.Toleration{{Key: "a"}}, PriorityClassName: "high",
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: "zone", WhenUnsatisfiable: corev1.DoNotSchedule}},
	}
	workload := heatv1.Workload{
		Command: []string{"run"}, Replicas: new(int32(2)), Workers: 5, TerminationGracePeriodSeconds: 30,
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}},
	}
	s.HeatEngine.Workload = workload
	s.HeatCfnAPI = heatv1.APITemplate{
		Workload: workload, PublicURL: "https://cfn.test", InternalURL: "https://cfn.internal.test", CertificateRef: ref("cert"),
		PublicService: heatv1.PublicService{Annotations: map[string]string{"a": "b"}},
	}
}

// generated is all that the operator has made, without what the cluster allocates.
func (w *world) generated() string {
	var all struct {
		Deployments []appsv1.DeploymentSpec
		CronJobs    []batchv1.CronJobSpec
		Ports       []corev1.ServicePort
		Annotations map[string]string
	}
	for _, name := range []string{"heat-api", "heat-cfnapi", "heat-engine"} {
		all.Deployments = append(all.Deployments, get(w, name, &appsv1.Deployment{}).Spec)
	}
	for _, name := range []string{"heat-db-purge", "heat-engine-purge"} {
		all.CronJobs = append(all.CronJobs, get(w, name, &batchv1.CronJob{}).Spec)
	}
	service := get(w, "heat-cfnapi-public", &corev1.Service{})
	all.Ports, all.Annotations = service.Spec.Ports, service.Annotations
	text, err := yaml.Marshal(all)
	require.NoError(w.t, err)
	return string(text) + w.keystone()
}

func TestEditingEqualsCreating(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("cfn.test", nil, nil)
	require.NoError(t, err)
	edited := newWorld(t)
	created := newWorldIn(t, faults.Undisturbed(t))
	for _, w := range []*world{edited, created} {
		w.withOwnSecrets().setSecret("own", "Other", "other password")
		w.setSecret("cert", "tls.crt", string(certificate), "tls.key", string(key))
	}
	everything(&created.heat.Spec)
	created.start()
	edited.start().ready()
	plainSpec, plain := edited.heat.Spec.DeepCopy(), edited.generated()

	edited.run.Stop()
	edited.edit(everything)
	edited.startOperator()
	assert.Equal(t, created.ready().generated(), edited.ready().generated(), "a change made while the operator was stopped")

	created.edit(plainSpec.DeepCopyInto)
	assert.Equal(t, plain, created.ready().generated(), "unsetting every field")
}
