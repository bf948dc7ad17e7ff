// Package publish decides a control plane's DNS name, and the addresses under it. It makes no calls.
package publish

import (
	"cmp"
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

// Hold is how strong a MaasCluster's right to the record of its endpoint is.
type Hold int

// The holds, weakest first.
const (
	// None is that on a supplied endpoint. Lying in dnsDomain is not enough, for the name may be
	// that of a load balancer.
	None Hold = iota
	// Copied means that the object bears the claim of another.
	Copied
	// Guessed means only that the name looks as if it had been generated for this cluster.
	Guessed
	// Stated means that the record was handed over, or kept by the provider that ran before.
	Stated
	// Claimed means that the provider has bound the record to this namespace and name.
	Claimed
)

// Claim is the value of the annotation that binds a name to the MaasCluster. It holds a hash, so
// that a copy made with search and replace does not get a claim of its own.
func Claim(c *maasv1.MaasCluster, name string) string {
	return names.Unique(c.Namespace, c.Name) + "/" + name
}

// Name returns the endpoint's name as MAAS spells it.
func Name(c *maasv1.MaasCluster) string { return canonical(c.Spec.ControlPlaneEndpoint.Host) }

// HoldOf weighs what the MaasCluster itself shows. cluster is the name of its Cluster.
func HoldOf(c *maasv1.MaasCluster, cluster string) Hold {
	name, claim := Name(c), c.Annotations[maasv1.RecordClaimAnnotation]
	label, domain, _ := strings.Cut(name, ".")
	random, hasStem := strings.CutPrefix(label, stem(cluster))
	switch {
	case domain == "" || domain != canonical(c.Spec.DNSDomain):
		return None
	case claim == Claim(c, name):
		return Claimed
	case strings.HasSuffix(claim, "/"+name):
		return Copied
	case c.Annotations[maasv1.RecordOwnerAnnotation] == c.Name, canonical(c.Status.Network.DNSName) == name:
		return Stated
	case hasStem && suffix.MatchString(random):
		return Guessed
	default:
		return None
	}
}

// Rival returns a MaasCluster that has a better right to c's record, or nil. Of two with a like
// hold, the younger is the copy.
func Rival(c *maasv1.MaasCluster, all []maasv1.MaasCluster, clusterOf func(*maasv1.MaasCluster) string) *maasv1.MaasCluster {
	for i := range all {
		other := &all[i]
		if Name(other) != Name(c) || (other.Namespace == c.Namespace && other.Name == c.Name) {
			continue
		}
		order := cmp.Or(
			cmp.Compare(HoldOf(c, clusterOf(c)), HoldOf(other, clusterOf(other))),
			other.CreationTimestamp.Compare(c.CreationTimestamp.Time),
			cmp.Compare(Claim(other, ""), Claim(c, "")))
		if order < 0 {
			return other
		}
	}
	return nil
}

func stem(cluster string) string {
	label := names.Label(cluster)
	return strings.TrimRight(label[:min(len(label), maxStem)], "-") + "-"
}

func canonical(name string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(name), "."))
}
