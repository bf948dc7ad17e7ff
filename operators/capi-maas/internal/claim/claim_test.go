package claim

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

func machine(namespace, name string) *maasv1.MaasMachine {
	m := &maasv1.MaasMachine{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	m.Spec = maasv1.MaasMachineSpec{Image: "kube-134", ResourcePool: "k8s"}
	m.Annotations = map[string]string{maasv1.TokenAnnotation: Of(m).NewToken()}
	return m
}

func (c Claim) server(status maas.Status) *maas.Server {
	return &maas.Server{SystemID: "a", Owner: "capi", Status: status, OS: "custom", Series: "kube-134", Pool: maas.Named{Name: "k8s"}, Annotations: c.Marks()}
}

func edited(s *maas.Server, edit func(*maas.Server)) *maas.Server {
	edit(s)
	return s
}

func TestNext(t *testing.T) {
	fresh := Of(machine("ns", "m"))
	published, retrying, spent, misnamed := fresh, fresh, fresh, fresh
	published.Published = "a"
	retrying.Failures = []Failure{{SystemID: "a"}}
	spent.Failures = make([]Failure, defaultAttempts)
	misnamed.Failures = []Failure{{Reason: maasv1.ReasonImageMismatch}}

	for name, test := range map[string]struct {
		claim    Claim
		server   *maas.Server
		lastSeen string
		want     Step
	}{
		"new":                          {fresh, nil, "", Allocate},
		"just allocated":               {fresh, edited(fresh.server(maas.StatusAllocated), func(s *maas.Server) { s.Annotations = nil }), "", Mark},
		"marked":                       {fresh, fresh.server(maas.StatusAllocated), "", Deploy},
		"composed in another pool":     {fresh, edited(fresh.server(maas.StatusAllocated), func(s *maas.Server) { s.Pool.Name = "default" }), "", Condemn},
		"deploying":                    {fresh, fresh.server(maas.StatusDeploying), "a", Report},
		"deploying a longer name":      {fresh, edited(fresh.server(maas.StatusDeploying), func(s *maas.Server) { s.Series += "-gpu" }), "a", Condemn},
		"deployed":                     {fresh, fresh.server(maas.StatusDeployed), "a", Publish},
		"failed":                       {fresh, fresh.server(maas.StatusFailedDeployment), "a", Condemn},
		"failed, and recorded":         {retrying, fresh.server(maas.StatusFailedDeployment), "a", Release},
		"failed again on that server":  {retrying, retrying.server(maas.StatusFailedDeployment), "a", Condemn},
		"released by us":               {retrying, nil, "a", Allocate},
		"released by someone else":     {retrying, nil, "b", Lost},
		"rescued before it was in use": {fresh, fresh.server(maas.StatusRescueMode), "a", Report},
		"out of attempts":              {spent, nil, "", GiveUp},
		"wrong image":                  {misnamed, nil, "", GiveUp},
		"published, without a status":  {published, nil, "", Lost},
	} {
		assert.Equal(t, test.want, test.claim.Next(test.server, test.lastSeen), name)
	}
}

func TestAKeptOrPublishedServerIsNeverReleased(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := Of(machine("ns", "m"))
		c.Failures = make([]Failure, rapid.IntRange(0, 2).Draw(t, "earlier failures"))
		server := c.server(maas.Status(rapid.IntRange(0, 22).Draw(t, "status")))
		server.Series = rapid.SampledFrom([]string{"", "kube-134", "noble"}).Draw(t, "series")
		c.Failures = append(c.Failures, make([]Failure, rapid.IntRange(0, 1).Draw(t, "later failures"))...)

		if c.Keeps(*server) {
			assert.NotContains(t, []Step{Release, Condemn}, c.Next(server, "a"))
		}
		c.Published = "a"
		assert.Equal(t, Report, c.Next(server, "a"))
	})
}

func TestATokenServesOnlyTheObjectItWasIssuedTo(t *testing.T) {
	name := rapid.StringMatching(`[a-c][-.a-c]{0,250}`)
	rapid.Check(t, func(t *rapid.T) {
		original, other := machine(name.Draw(t, "namespace"), name.Draw(t, "name")), machine(name.Draw(t, "namespace"), name.Draw(t, "name"))
		assert.LessOrEqual(t, len(Of(original).Token), 255, "MAAS's limit on agent names")
		assert.NotEqual(t, Of(original).Token, Of(other).Token)

		other.Annotations = original.Annotations
		assert.Equal(t, original.Namespace == other.Namespace && original.Name == other.Name, Of(other).Token != "")
	})
}

func TestDoubt(t *testing.T) {
	node := func(providerID string, ready corev1.ConditionStatus) *corev1.Node {
		return &corev1.Node{
			Spec:   corev1.NodeSpec{ProviderID: providerID},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
		}
	}
	m := machine("ns", "m")
	m.Spec.ProviderID = "maas:///az1/a"
	for name, test := range map[string]struct {
		node           *corev1.Node
		sibling, doubt string
	}{
		"running":            {node: node("maas:///az1/a", corev1.ConditionTrue), sibling: "maas:///az1/b"},
		"in another zone":    {node: node("maas:///az2/a", corev1.ConditionTrue)},
		"not linked yet":     {node: node("", corev1.ConditionTrue)},
		"no Node":            {doubt: "no Node"},
		"a silent Node":      {node: node("maas:///az1/a", corev1.ConditionUnknown), doubt: "not Ready"},
		"another's Node":     {node: node("maas:///az1/b", corev1.ConditionTrue), doubt: "has the providerID"},
		"reused in the same": {node: node("maas:///az1/a", corev1.ConditionTrue), sibling: "maas:///az2/a", doubt: "names it too"},
	} {
		sibling := machine("ns", "sibling")
		sibling.Spec.ProviderID = test.sibling
		if doubt := Doubt(m, test.node, []maasv1.MaasMachine{*m, *sibling}); test.doubt == "" {
			assert.NoError(t, doubt, name)
		} else {
			assert.ErrorContains(t, doubt, test.doubt, name)
		}
	}

	leaving := machine("ns", "leaving")
	leaving.Spec.ProviderID, leaving.DeletionTimestamp = m.Spec.ProviderID, new(metav1.Now())
	require.Error(t, Doubt(m, node("", corev1.ConditionTrue), []maasv1.MaasMachine{*leaving}), "its token may yet release the server")
	leaving.Annotations = nil
	assert.NoError(t, Doubt(m, node("", corev1.ConditionTrue), []maasv1.MaasMachine{*leaving}))
}

func TestImageNames(t *testing.T) {
	for _, test := range []struct {
		image, os, series string
		runs, resembles   bool
	}{
		{"kube-134", "custom", "kube-134", true, true},
		{"custom/kube-134", "custom", "kube-134", true, true},
		{"ubuntu/24.04", "ubuntu", "noble", true, true},
		{"kube-13", "custom", "kube-134", false, true},
		{"rhel/kube-134", "custom", "kube-134", false, false},
		{"ubuntu", "ubuntu", "noble", false, false},
		{"kube-134", "", "", false, false},
	} {
		server := maas.Server{OS: test.os, Series: test.series}
		assert.Equal(t, test.runs, runs(test.image, server), test)
		assert.Equal(t, test.resembles, resembles(test.image, server), test)
	}
}
