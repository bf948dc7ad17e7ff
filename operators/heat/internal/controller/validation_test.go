package controller_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
)

type edit = func(*heatv1.HeatSpec)

func ref(name string) *meta.LocalObjectReference { return &meta.LocalObjectReference{Name: name} }

func TestTheAPIServerRefuses(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Create(t.Context(), w.heat))
	for message, change := range map[string]edit{
		"set containerImage":        func(s *heatv1.HeatSpec) { s.ContainerImage, s.HeatAPI.ContainerImage = "", "api" },
		"needs runAsUser":           func(s *heatv1.HeatSpec) { s.ImageProfile = heatv1.ProfileDebian },
		"needs caBundleRef":         func(s *heatv1.HeatSpec) { s.Database.TLS = true },
		"serviceUser can't change":  func(s *heatv1.HeatSpec) { s.ServiceUser = "other" },
		"stack domain can't change": func(s *heatv1.HeatSpec) { s.StackDomain.Name = "other" },
		"spec.release":              func(s *heatv1.HeatSpec) { s.Release = "2025.3" },
		"spec.keystone.region":      func(s *heatv1.HeatSpec) { s.Keystone.Region = "a\n[database]" },
		"spec.heatEngine.replicas":  func(s *heatv1.HeatSpec) { s.HeatEngine.Replicas = new(int32(33)) },
		"spec.heatAPI.publicURL":    func(s *heatv1.HeatSpec) { s.HeatAPI.PublicURL = "heat.example.test" },
		"spec.dbPurge.age":          func(s *heatv1.HeatSpec) { s.DBPurge.Age = 1e9 },
		"spec.passwordSelectors":    func(s *heatv1.HeatSpec) { s.PasswordSelectors.Service = "HeatPassword " },
		"exactly one of":            func(s *heatv1.HeatSpec) { s.ExtraMounts = []heatv1.Mount{{MountPath: "/x"}} },
		"at most 16 extraMounts": func(s *heatv1.HeatSpec) {
			for i := range 17 {
				s.HeatEngine.ExtraMounts = append(s.HeatEngine.ExtraMounts, heatv1.Mount{MountPath: fmt.Sprint("/m", i), SecretRef: ref("x")})
			}
		},
		"would hide": func(s *heatv1.HeatSpec) {
			s.ExtraMounts = []heatv1.Mount{{MountPath: "/etc/heat/", SecretRef: ref("x")}}
		},
	} {
		changed := w.heat.DeepCopy()
		change(&changed.Spec)
		assert.ErrorContains(t, w.Update(t.Context(), changed, client.DryRunAll), message)
	}
}

func TestOnlyQuantitiesThatParseAreStored(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Create(t.Context(), w.heat))
	limit := func(quantity string) error {
		patch := fmt.Appendf(nil, `{"spec": {"heatAPI": {"resources": {"limits": {"memory": %q}}}}}`, quantity)
		return w.Patch(t.Context(), w.heat.DeepCopy(), client.RawPatch(types.MergePatchType, patch), client.DryRunAll)
	}
	for _, quantity := range []string{"1.5Gi", "500m", "129e6", "1.5E+9", "2E"} {
		require.NoError(t, limit(quantity), quantity)
	}
	for _, quantity := range []string{"1e1.5", "1e.5", "1e99999999999999999999"} {
		assert.ErrorContains(t, limit(quantity), "spec.heatAPI.resources.limits.memory", quantity)
	}
}

func TestFaultsBadInputIsNamedAndRecoveredFrom(t *testing.T) {
	w := newWorld(t).start().ready()
	good, before := w.heat.Spec.DeepCopy(), w.running()
	certificate, key, err := cert.GenerateSelfSignedCertKey("other.test", nil, nil)
	require.NoError(t, err)
	w.setSecret("other-cert", "tls.crt", string(certificate), "tls.key", string(key))
	w.setSecret("long", "x.conf", strings.Repeat("#", 600<<10))
	w.setSecret("sneaky", "x.conf", "[database]\nconnection: "+databasePassword)

	for _, c := range []struct {
		reason, message string
		change          edit
	}{
		{meta.ReasonSecretMissing, `"absent"`, func(s *heatv1.HeatSpec) { s.Secret = "absent" }},
		{meta.ReasonSecretInvalid, `Secret "keystone", key "host"`, func(s *heatv1.HeatSpec) { s.Database.CredentialsRef.Name = "keystone" }},
		{meta.ReasonSecretInvalid, "not the administrator's", func(s *heatv1.HeatSpec) { s.Database.AdminCredentialsRef = ref("db") }},
		{meta.ReasonSecretInvalid, "no PEM certificate", func(s *heatv1.HeatSpec) { s.CABundleRef = &meta.SecretKeyReference{Name: "db"} }},
		{meta.ReasonSecretInvalid, "matching tls.crt", func(s *heatv1.HeatSpec) { s.HeatAPI.CertificateRef = ref("db") }},
		{meta.ReasonSecretInvalid, "not valid for heat-cfnapi-internal.", func(s *heatv1.HeatSpec) { s.HeatCfnAPI.CertificateRef = ref("other-cert") }},
		{meta.ReasonSecretInvalid, "line 2 sets connection", func(s *heatv1.HeatSpec) { s.CustomServiceConfigSecrets = []string{"sneaky"} }},
		{meta.ReasonSpecInvalid, "spec.heatEngine.customServiceConfig: line 1", func(s *heatv1.HeatSpec) { s.HeatEngine.CustomServiceConfig = "debug = true" }},
		{meta.ReasonSpecInvalid, "use customServiceConfig", func(s *heatv1.HeatSpec) { s.DefaultConfigOverwrite = map[string]string{"heat.conf": "x"} }},
		{meta.ReasonSpecInvalid, "spec.release", func(s *heatv1.HeatSpec) { s.Release = "Austin" }},
		{meta.ReasonSpecInvalid, "spec.dbPurge.schedule", func(s *heatv1.HeatSpec) { s.DBPurge.Schedule = "nightly" }},
		{meta.ReasonSpecInvalid, "spec.enginePurge.schedule: a time zone", func(s *heatv1.HeatSpec) { s.EnginePurge.Schedule = "TZ=UTC" }},
		{meta.ReasonSecretInvalid, "more than 1 MiB", func(s *heatv1.HeatSpec) { s.CustomServiceConfigSecrets = []string{"long", "long"} }},
		{meta.ReasonSpecInvalid, "set spec.caBundleRef", func(s *heatv1.HeatSpec) { s.MessagingBus.TLS = true }},
		{meta.ReasonSpecInvalid, "may not have a login", func(s *heatv1.HeatSpec) { s.HeatAPI.PublicURL = "http://a:b@heat.test" }},
	} {
		w.edit(func(s *heatv1.HeatSpec) { good.DeepCopyInto(s); c.change(s) })
		assert.Contains(t, w.reason(c.reason), c.message)
	}
	assert.Equal(t, before, w.running())

	// What only the API server can judge is reported as well.
	w.edit(func(s *heatv1.HeatSpec) {
		good.DeepCopyInto(s)
		s.HeatAPI.NodeSelector = map[string]string{"not a label": "x"}
	})
	assert.Contains(t, w.reason(meta.ReasonSpecInvalid), "nodeSelector")

	w.edit(good.DeepCopyInto)
	w.ready()
	assert.Equal(t, before, w.running())
}
