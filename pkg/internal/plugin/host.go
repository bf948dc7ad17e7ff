package plugin

import (
	"context"
	"errors"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/internal/hostname"
)

// pick finds the object that a person means, and returns nil if nothing fits.
func pick[P client.Object](objects []P, typed string, aliases func(P) []string) (none P, _ error) {
	switch matches := hostname.Find(objects, typed, aliases); len(matches) {
	case 0:
		return none, nil
	case 1:
		return matches[0], nil
	default:
		return none, fail(exitBadInput, "%q fits several hosts (%s): use one of these names", typed, strings.Join(namesOf(matches), ", "))
	}
}

func hypervisorAliases(hv *hypervisorv1.Hypervisor) []string { return hv.HostNames() }

func dataPlaneAliases(node *dataplanev1.OpenStackDataPlaneNode) []string {
	return []string{node.Spec.HostName}
}

func noAliases[P client.Object](P) []string { return nil }

func (a *app) hypervisor(ctx context.Context, typed string) (*hypervisorv1.Hypervisor, error) {
	all, err := list[hypervisorv1.Hypervisor](ctx, a)
	if err != nil {
		return nil, err
	}
	hv, err := pick(all, typed, hypervisorAliases)
	if err == nil && hv == nil {
		err = fail(exitBadInput, "no Hypervisor %q in namespace %q: see 'kubectl get hypervisors -A'", typed, a.namespace)
	}
	return hv, err
}

// server is one machine as each operator knows it. Any part may be nil.
type server struct {
	bareMetal  *baremetalv1.BareMetalNode
	dataPlane  *dataplanev1.OpenStackDataPlaneNode
	hypervisor *hypervisorv1.Hypervisor
}

// layers holds every object that a server can be made of.
type layers struct {
	bareMetal   []*baremetalv1.BareMetalNode
	dataPlane   []*dataplanev1.OpenStackDataPlaneNode
	hypervisors []*hypervisorv1.Hypervisor
}

func (a *app) layers(ctx context.Context) (layers, error) {
	bareMetal, errBareMetal := listInstalled[baremetalv1.BareMetalNode](ctx, a)
	dataPlane, errDataPlane := listInstalled[dataplanev1.OpenStackDataPlaneNode](ctx, a)
	hypervisors, errHypervisors := listInstalled[hypervisorv1.Hypervisor](ctx, a)
	return layers{bareMetal, dataPlane, hypervisors}, errors.Join(errBareMetal, errDataPlane, errHypervisors)
}

// find starts from the highest layer that knows the name, and follows
// references. Equal names alone never join two objects into one server.
func (l layers) find(typed string) (server, error) {
	var s server
	var err error
	if s.hypervisor, err = pick(l.hypervisors, typed, hypervisorAliases); s.hypervisor == nil && err == nil {
		if s.dataPlane, err = pick(l.dataPlane, typed, dataPlaneAliases); s.dataPlane == nil && err == nil {
			s.bareMetal, err = pick(l.bareMetal, typed, noAliases)
		}
	}
	if s.dataPlane == nil && s.bareMetal != nil {
		s.dataPlane = first(l.dataPlane, func(n *dataplanev1.OpenStackDataPlaneNode) bool {
			return nameIn(n.Spec.BareMetalNodeRef) == s.bareMetal.Name
		})
	}
	if s.hypervisor == nil {
		s.hypervisor = first(l.hypervisors, func(hv *hypervisorv1.Hypervisor) bool {
			return (s.dataPlane != nil && nameIn(hv.Spec.DataPlaneNodeRef) == s.dataPlane.Name) ||
				(s.bareMetal != nil && nameIn(hv.Spec.BareMetalNodeRef) == s.bareMetal.Name)
		})
	}
	if s.dataPlane == nil && s.hypervisor != nil {
		s.dataPlane = named(l.dataPlane, nameIn(s.hypervisor.Spec.DataPlaneNodeRef))
	}
	if s.bareMetal == nil && s.hypervisor != nil {
		s.bareMetal = named(l.bareMetal, nameIn(s.hypervisor.Spec.BareMetalNodeRef))
	}
	if s.bareMetal == nil && s.dataPlane != nil {
		s.bareMetal = named(l.bareMetal, nameIn(s.dataPlane.Spec.BareMetalNodeRef))
	}
	return s, err
}

func nameIn(ref *meta.LocalObjectReference) string {
	if ref == nil {
		return ""
	}
	return ref.Name
}
