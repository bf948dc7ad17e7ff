// Package kube is what the demo and the tests both do with the lab's cluster.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Timeout bounds a wait that names no other. It is generous, since only a failure uses it up.
const Timeout = 5 * time.Minute

// AddToScheme is the function of that name in an API package.
type AddToScheme = func(*runtime.Scheme) error

// NewClient returns an uncached client that knows Kubernetes' own kinds and those of apis.
func NewClient(kubeconfig string, apis ...AddToScheme) (client.WithWatch, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme)
	builder.Register(apis...)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// CreateNamespace creates a namespace that enforces restricted Pod Security, and waits until pods can be made in it.
func CreateNamespace(ctx context.Context, c client.Client, name string) error {
	labels := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}); err != nil {
		return err
	}
	return lab.Poll(ctx, Timeout, func(ctx context.Context) error {
		return c.Get(ctx, client.ObjectKey{Namespace: name, Name: "default"}, &corev1.ServiceAccount{})
	})
}

// DeleteNamespace deletes a namespace, if it exists, and waits until all in it has gone.
func DeleteNamespace(ctx context.Context, c client.Client, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := c.Delete(ctx, namespace); err != nil {
		return client.IgnoreNotFound(err)
	}
	return WaitGone(ctx, c, namespace)
}

// WaitUntil reads object again and again, until check accepts it. The error of a wait in vain shows its status.
func WaitUntil(ctx context.Context, c client.Reader, object client.Object, timeout time.Duration, check func() error) error {
	err := lab.Poll(ctx, timeout, func(ctx context.Context) error {
		if err := Refresh(ctx, c, object); err != nil {
			return err
		}
		return check()
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w\n%s", Describe(object), err, statusYAML(object))
	}
	return nil
}

// WaitGone waits until object no longer exists.
func WaitGone(ctx context.Context, c client.Reader, object client.Object) error {
	err := lab.Poll(ctx, Timeout, func(ctx context.Context) error {
		err := Refresh(ctx, c, object)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return cmp.Or(err, fmt.Errorf("it exists, with finalizers %v", object.GetFinalizers()))
	})
	if err != nil {
		return fmt.Errorf("waiting for %s to go: %w\n%s", Describe(object), err, statusYAML(object))
	}
	return nil
}

// Refresh replaces object with its stored state. Unlike Get, it also clears the fields that have gone.
func Refresh(ctx context.Context, c client.Reader, object client.Object) error {
	target := reflect.ValueOf(object).Elem()
	fresh, _ := reflect.New(target.Type()).Interface().(client.Object)
	fresh.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	if err := c.Get(ctx, client.ObjectKeyFromObject(object), fresh); err != nil {
		return err
	}
	target.Set(reflect.ValueOf(fresh).Elem())
	return nil
}

// HasCondition returns nil if object has the condition, for its present generation. An empty reason matches any.
func HasCondition(object client.Object, conditionType string, status metav1.ConditionStatus, reason string) error {
	condition := apimeta.FindStatusCondition(Conditions(object), conditionType)
	switch {
	case condition == nil:
		return fmt.Errorf("it has no condition %s", conditionType)
	case condition.ObservedGeneration != 0 && condition.ObservedGeneration < object.GetGeneration():
		return fmt.Errorf("%s is about generation %d, not %d", conditionType, condition.ObservedGeneration, object.GetGeneration())
	case condition.Status != status || (reason != "" && condition.Reason != reason):
		want := strings.TrimSpace(string(status) + " " + reason)
		return fmt.Errorf("%s is %s %s (%s), not %s", conditionType, condition.Status, condition.Reason, condition.Message, want)
	}
	return nil
}

// Conditions reads status.conditions of any kind that has them.
func Conditions(object client.Object) []metav1.Condition {
	var status struct {
		Conditions []metav1.Condition `json:"conditions"`
	}
	_ = yaml.Unmarshal([]byte(statusYAML(object)), &status) // Another shape has no conditions.
	return status.Conditions
}

// Describe names an object as in "Eviction drain-c1".
func Describe(object client.Object) string {
	return reflect.TypeOf(object).Elem().Name() + " " + object.GetName()
}

func statusYAML(object client.Object) string {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err.Error()
	}
	status, err := yaml.Marshal(fields["status"])
	if err != nil {
		return err.Error()
	}
	return string(status)
}
