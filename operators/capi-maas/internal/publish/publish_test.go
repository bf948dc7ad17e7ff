package publish

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

func clusterAt(host, domain string) *maasv1.MaasCluster {
	c := &maasv1.MaasCluster{Spec: maasv1.MaasClusterSpec{DNSDomain: domain, ControlPlaneEndpoint: maasv1.APIEndpoint{Host: host}}}
	c.Namespace, c.Name = "a", "infra"
	return c
}

func TestAGeneratedNameIsValidAndKnownAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster := rapid.StringMatching(`[a-z0-9]([-.a-z0-9]{0,80}[a-z0-9])?`).Draw(t, "cluster")
		name := NewName(cluster, "Lab.Example.")
		label, domain, _ := strings.Cut(name, ".")
		assert.Empty(t, validation.IsDNS1123Label(label))
		assert.Equal(t, "lab.example", domain)
		assert.Equal(t, Guessed, HoldOf(clusterAt(name, "Lab.Example."), cluster))
	})
}

func TestOtherNamesAreKeptOnlyIfInheritedOrHandedOver(t *testing.T) {
	for _, c := range []*maasv1.MaasCluster{
		clusterAt("", ""), clusterAt("api.lab", "lab"), clusterAt("staging-0a1b2c.lab", "lab"), clusterAt("prod-0a1b2c.lab", ""), clusterAt("192.0.2.1", "lab"),
	} {
		assert.Equal(t, None, HoldOf(c, "prod"), c.Spec)
	}
	inherited := clusterAt("api.lab", "lab")
	inherited.Status.Network.DNSName = "api.lab"
	assert.Equal(t, Stated, HoldOf(inherited, "prod"))

	original := clusterAt("api.lab", "lab")
	original.Namespace = "team-b"
	for _, test := range []struct {
		owner, claim string
		want         Hold
	}{
		{owner: "infra", want: Stated},
		{owner: "another", want: None},
		{claim: Claim(inherited, "api.lab"), want: Claimed},
		{claim: Claim(original, "api.lab"), owner: "infra", want: Copied},
		{claim: strings.ReplaceAll(Claim(original, "api.lab"), "team-b", "a"), want: Copied},
		{claim: Claim(original, "other.lab"), want: None},
	} {
		c := clusterAt("API.lab.", "lab")
		c.Annotations = map[string]string{maasv1.RecordOwnerAnnotation: test.owner, maasv1.RecordClaimAnnotation: test.claim}
		assert.Equal(t, test.want, HoldOf(c, "prod"), test)
	}
}

func TestOfAllWhoWantARecordOneHasNoRival(t *testing.T) {
	prod := func(*maasv1.MaasCluster) string { return "prod" }
	rapid.Check(t, func(t *rapid.T) {
		var all []maasv1.MaasCluster
		claimant := clusterAt("prod-0a1b2c.lab", "lab")
		claimant.Namespace = "b"
		for _, namespace := range []string{"a", "b", "c"} {
			c := clusterAt("prod-0a1b2c.lab", "lab")
			c.Namespace, c.CreationTimestamp.Time = namespace, time.Unix(rapid.Int64Range(1, 2).Draw(t, "created"), 0)
			c.Annotations = rapid.SampledFrom([]map[string]string{
				nil, {maasv1.RecordOwnerAnnotation: "infra"}, {maasv1.RecordClaimAnnotation: Claim(claimant, Name(claimant))},
			}).Draw(t, "annotations")
			all = append(all, *c)
		}
		var winners []string
		for i := range all {
			if Rival(&all[i], all, prod) == nil {
				winners = append(winners, all[i].Namespace)
			}
		}
		assert.Len(t, winners, 1)
		if HoldOf(&all[1], "prod") == Claimed {
			assert.Equal(t, []string{"b"}, winners)
		}
	})
}

func nic(name string, parents []string, addresses ...string) maas.Interface {
	i := maas.Interface{Name: name, Parents: parents}
	for _, address := range addresses {
		i.Links = append(i.Links, maas.Link{IPAddress: address})
	}
	return i
}

func TestTheAddressDoesNotDependOnTheOrderOfInterfaces(t *testing.T) {
	interfaces := []maas.Interface{
		nic("eno1", nil, ""), nic("bond0", []string{"eno1"}, "2001:db8::9", "203.0.113.9"), nic("eno3", nil, "192.0.2.10", "192.0.2.9"),
	}
	rapid.Check(t, func(t *rapid.T) {
		server := maas.Server{BootInterface: maas.Named{Name: "eno1"}, Interfaces: rapid.Permutation(interfaces).Draw(t, "order")}
		for selector, want := range map[Selector]string{
			{}:                  "203.0.113.9",
			{Interface: "eno3"}: "192.0.2.9",
			{Subnet: netip.MustParsePrefix("2001:db8::/32")}:                    "2001:db8::9",
			{Subnet: netip.MustParsePrefix("192.0.2.0/24"), Interface: "bond0"}: "",
		} {
			got, _ := selector.Address(server)
			assert.Equal(t, want, got)
		}
	})
}

func TestTheLikeliestMembersArePublished(t *testing.T) {
	member := func(address string, status maas.Status, draining bool) Member {
		return Member{Server: maas.Server{Status: status, Interfaces: []maas.Interface{nic("eno1", nil, address)}}, Draining: draining}
	}
	running, draining := member("192.0.2.1", maas.StatusDeployed, false), member("192.0.2.2", maas.StatusDeployed, true)
	rescued, installing := member("192.0.2.3", maas.StatusRescueMode, false), member("192.0.2.4", maas.StatusDeploying, false)
	stranger, inherited := running, running
	stranger.Unmarked, inherited.Unmarked, inherited.IPAddresses = true, true, []string{"192.0.2.1", "203.0.113.9"}
	for want, members := range map[string][]Member{
		"203.0.113.9":         {installing, inherited},
		"192.0.2.1":           {installing, rescued, draining, running},
		"192.0.2.2 192.0.2.3": {installing, rescued, draining},
		"192.0.2.4":           {installing, stranger},
		"":                    nil,
	} {
		got, _ := Addresses(members, Selector{}, []string{"203.0.113.9"})
		assert.Equal(t, want, strings.Join(got, " "))
	}
}
