package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/monitor"
	"github.com/rackyard/rackyard/pkg/driver"
)

func newEndpoint(kind bmv1.EndpointKind) driver.Object {
	if kind == bmv1.EndpointIPMI {
		return &bmv1.IPMIEndpoint{}
	}
	return &bmv1.RedfishEndpoint{}
}

func endpointOf(node *bmv1.BareMetalNode) monitor.Key {
	return monitor.Key{Kind: node.Spec.EndpointRef.Kind, Namespace: node.Namespace, Name: node.Spec.EndpointRef.Name}
}

func objectKey(key monitor.Key) client.ObjectKey {
	return client.ObjectKey{Namespace: key.Namespace, Name: key.Name}
}

func indexValue(key monitor.Key) string {
	return string(key.Kind) + "/" + key.Namespace + "/" + key.Name
}

func sibling(obj client.Object, name string) client.ObjectKey {
	return client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}
}

// nodesOf returns the cache's own objects, which must not be modified.
func (f *fleet) nodesOf(ctx context.Context, key monitor.Key) ([]bmv1.BareMetalNode, error) {
	var nodes bmv1.BareMetalNodeList
	err := f.client.List(ctx, &nodes, client.MatchingFields{byEndpoint: indexValue(key)}, client.UnsafeDisableDeepCopy)
	slices.SortFunc(nodes.Items, func(a, b bmv1.BareMetalNode) int { return cmp.Compare(a.Name, b.Name) })
	return nodes.Items, err
}

func (f *fleet) nodeKeys(ctx context.Context, key monitor.Key) []client.ObjectKey {
	nodes, _ := f.nodesOf(ctx, key) // The cache fails only at shutdown.
	return keysOf(nodes)
}

func keysOf(nodes []bmv1.BareMetalNode) []client.ObjectKey {
	keys := make([]client.ObjectKey, len(nodes))
	for i := range nodes {
		keys[i] = client.ObjectKeyFromObject(&nodes[i])
	}
	return keys
}

func claimsOn(ctx context.Context, reader client.Reader, node client.ObjectKey) ([]bmv1.BareMetalNodeClaim, error) {
	var claims bmv1.BareMetalNodeClaimList
	if err := reader.List(ctx, &claims, client.InNamespace(node.Namespace), client.MatchingFields{byNode: node.Name}); err != nil {
		return nil, fmt.Errorf("listing the claims on node %q: %w", node.Name, err)
	}
	slices.SortFunc(claims.Items, func(a, b bmv1.BareMetalNodeClaim) int { return cmp.Compare(a.Name, b.Name) })
	return claims.Items, nil
}

// unfinishedActions reads live. Paused actions hold nothing up.
func (f *fleet) unfinishedActions(ctx context.Context, node *bmv1.BareMetalNode) ([]bmv1.PowerAction, error) {
	var actions bmv1.PowerActionList
	if err := f.live.List(ctx, &actions, client.InNamespace(node.Namespace), client.MatchingFields{byNode: node.Name}); err != nil {
		return nil, fmt.Errorf("listing the power actions on node %q: %w", node.Name, err)
	}
	return slices.DeleteFunc(actions.Items, func(a bmv1.PowerAction) bool {
		return !progressOf(&a).End.IsZero() || driver.IsPaused(&a)
	}), nil
}

// elsewhere reports whether a node exists but is another operator's. Claims and
// actions carry no watch filter: they go with their node.
func (f *fleet) elsewhere(node client.ObjectKey) bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return apierrors.IsNotFound(f.client.Get(ctx, node, &bmv1.BareMetalNode{}, client.UnsafeDisableDeepCopy)) &&
		f.live.Get(ctx, node, &bmv1.BareMetalNode{}) == nil
}

// annotation decodes a record that the operator keeps on an object. One that is
// damaged is present, and zero.
func annotation[T any](obj client.Object, key string) (record T, present bool) {
	text, present := obj.GetAnnotations()[key]
	if present && json.Unmarshal([]byte(text), &record) != nil {
		var zero T
		return zero, true
	}
	return record, present
}

func annotate[T any](obj client.Object, key string, record T) {
	text, _ := json.Marshal(record) // The records hold nothing that can't be encoded.
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: string(text)}))
}

func timeOrNil(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}
