package plugin

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
)

type operator struct {
	name string
	api  schema.GroupVersion
}

var operators = []operator{
	{"baremetal", baremetalv1.GroupVersion},
	{"dataplane", dataplanev1.GroupVersion},
	{"hypervisor", hypervisorv1.GroupVersion},
	{"capi-maas", maasv1.GroupVersion},
	{"heat", heatv1.GroupVersion},
}

// kindsOf returns the kinds that an operator reconciles.
func (a *app) kindsOf(op operator) []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for _, kind := range slices.Sorted(maps.Keys(a.scheme.KnownTypes(op.api))) {
		created, _ := a.scheme.New(op.api.WithKind(kind))
		if _, ok := created.(driver.Object); ok {
			kinds = append(kinds, op.api.WithKind(kind))
		}
	}
	return kinds
}

func (a *app) listKind(ctx context.Context, gvk schema.GroupVersionKind, namespace string) ([]driver.Object, error) {
	created, err := a.scheme.New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err != nil {
		return nil, err
	}
	list, _ := created.(client.ObjectList)
	if err := a.client.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	var objects []driver.Object
	err = apimeta.EachListItem(list, func(item runtime.Object) error {
		obj, _ := item.(driver.Object)
		objects = append(objects, obj)
		return nil
	})
	return objects, err
}

// objectOf is a pointer to the kind K.
type objectOf[K any] interface {
	*K
	driver.Object
}

// list returns the namespace's objects of one kind.
func list[K any, P objectOf[K]](ctx context.Context, a *app) ([]P, error) {
	gvk, err := a.client.GroupVersionKindFor(P(new(K)))
	if err != nil {
		return nil, err
	}
	objects, err := a.listKind(ctx, gvk, a.namespace)
	typed := make([]P, len(objects))
	for i, obj := range objects {
		typed[i], _ = obj.(P)
	}
	return typed, err
}

// listInstalled is list for a kind whose operator need not be installed.
func listInstalled[K any, P objectOf[K]](ctx context.Context, a *app) ([]P, error) {
	objects, err := list[K, P](ctx, a)
	if apimeta.IsNoMatchError(err) {
		return nil, nil
	}
	return objects, err
}

// completeNames completes an argument with the names of one kind.
func completeNames[K any, P objectOf[K]](a *app) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if a.connect() != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		objects, _ := list[K, P](cmd.Context(), a) // A shell has nowhere to show an error.
		matches := slices.DeleteFunc(namesOf(objects), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

func namesOf[P client.Object](objects []P) []string {
	names := make([]string, len(objects))
	for i, obj := range objects {
		names[i] = obj.GetName()
	}
	return names
}

// first returns the first object that matches, or nil.
func first[P client.Object](objects []P, matches func(P) bool) (none P) {
	if i := slices.IndexFunc(objects, matches); i >= 0 {
		return objects[i]
	}
	return none
}

func named[P client.Object](objects []P, name string) P {
	return first(objects, func(obj P) bool { return obj.GetName() == name })
}

// oneOf returns the object of that name or, for "", the namespace's only one.
func oneOf[K any, P objectOf[K]](ctx context.Context, a *app, kind, name string) (P, error) {
	all, err := list[K, P](ctx, a)
	if err != nil {
		return nil, err
	}
	name = strings.ToLower(strings.TrimSpace(name))
	switch found := named(all, name); {
	case found != nil:
		return found, nil
	case len(all) == 0:
		return nil, fail(exitBadInput, "no %s in namespace %q", kind, a.namespace)
	case name == "" && len(all) == 1:
		return all[0], nil
	default:
		return nil, fail(exitBadInput, "name the %s: one of %s", kind, strings.Join(namesOf(all), ", "))
	}
}
