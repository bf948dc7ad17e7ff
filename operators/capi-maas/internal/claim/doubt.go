package claim

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
)

// Doubt says why the server in m's providerID may by now run something else, or returns nil. Only
// a Ready Node shows that the server's kubelet still reports to m's cluster, and only if none of
// the namespace's other machines names that server too. node may be nil.
func Doubt(m *maasv1.MaasMachine, node *corev1.Node, machines []maasv1.MaasMachine) error {
	id := systemID(m.Spec.ProviderID)
	for i := range machines {
		if other := &machines[i]; other.Name != m.Name && systemID(other.Spec.ProviderID) == id && !hasWithdrawn(other) {
			return fmt.Errorf("MaasMachine %s names it too", other.Name)
		}
	}
	ready := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	switch {
	case node == nil:
		return errors.New("the cluster has no Node for it")
	case node.Spec.ProviderID != "" && systemID(node.Spec.ProviderID) != id:
		return fmt.Errorf("its Node %s has the providerID %s", node.Name, node.Spec.ProviderID)
	case !slices.ContainsFunc(node.Status.Conditions, ready):
		return fmt.Errorf("its Node %s is not Ready", node.Name)
	default:
		return nil
	}
}

// hasWithdrawn reports whether m is being deleted without a token. It can then neither adopt nor
// release an unmarked server, and its deletion waits for another machine's mark.
func hasWithdrawn(m *maasv1.MaasMachine) bool {
	return !m.DeletionTimestamp.IsZero() && Of(m).Token == ""
}
