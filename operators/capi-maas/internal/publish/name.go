// Package publish decides a control plane's DNS name, and the addresses under it. It makes no calls.
package publish

import (
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"strings"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/pkg/names"
)

const (
	suffixBytes = 3
	maxStem     = 63 - 1 - 2*suffixBytes
)

var suffix = regexp.MustCompile(`^[0-9a-f]{6}$`)

// NewName returns <cluster>-<six random hexadecimal digits>.<domain>.
func NewName(cluster, domain string) string {
	random := make([]byte, suffixBytes)
	_, _ = rand.Read(random) // It never fails.
	return stem(cluster) + hex.EncodeToString(random) + "." + canonical(domain)
}

// KeptName returns the name whose record the provider keeps, or "" if the endpoint is someone
// else's. Lying in dnsDomain is not enough, for the name may be that of a load balancer.
func KeptName(c *maasv1.MaasCluster, cluster string) string {
	host := canonical(c.Spec.ControlPlaneEndpoint.Host)
	label, domain, _ := strings.Cut(host, ".")
	random, hasStem := strings.CutPrefix(label, stem(cluster))

	generated := hasStem && suffix.MatchString(random)
	handedOver := c.Annotations[maasv1.RecordOwnerAnnotation] == c.Name
	inherited := canonical(c.Status.Network.DNSName) == host // From the provider that ran before.
	if domain != "" && domain == canonical(c.Spec.DNSDomain) && (generated || handedOver || inherited) {
		return host
	}
	return ""
}

func stem(cluster string) string {
	label := names.Label(cluster)
	return strings.TrimRight(label[:min(len(label), maxStem)], "-") + "-"
}

func canonical(name string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(name), "."))
}
