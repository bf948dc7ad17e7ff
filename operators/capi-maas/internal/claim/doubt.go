package claim

import (
	"errors"
	"fmt"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/workload"
)

// Doubt says why the server in m's providerID may by now run something else, or returns nil. Only
// a Ready Node shows that the server's kubelet still reports to m's cluster, and only if none of
// the namespace's other machines names that server too. node may be nil.
func Doubt(m *maasv1.MaasMachine, node *workload.Node, machines []maasv1.MaasMachine) error {
	id := systemID(m.Spec.ProviderID)
	for i := range machines {
		if other := &machines[i]; other.Name != m.Name && systemID(other.Spec.ProviderID) == id && !hasWithdrawn(other) {
			return fmt.Errorf("MaasMachine %s names it too", other.Name)
		}
	}
	switch {
	case node == nil:
		return errors.New("the cluster has no Node for it")
	case node.ProviderID != "" && systemID(node.ProviderID) != id:
		return fmt.Errorf("its Node %s has the providerID %.512s", node.Name, node.ProviderID)
	case !node.Ready:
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
