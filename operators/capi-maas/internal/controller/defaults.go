package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// allows reports whether a Secret may be used from a namespace.
func allows(secret *corev1.Secret, namespace string) bool {
	listed := strings.FieldsFunc(string(secret.Data[namespacesKey]), func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
	return namespace == secret.Namespace || slices.Contains(listed, namespace) || slices.Contains(listed, "*")
}

// settleDefaults moves the install variables into the default Secret. clusterctl deletes and
// renders anew all that it installed at each upgrade, so that Secret cannot be one of those.
func (p *provider) settleDefaults(ctx context.Context) error {
	if p.InstallCredentials.Name == "" || p.DefaultCredentials.Name == "" {
		return nil
	}
	_ = wait.PollUntilContextCancel(ctx, p.PollInterval, true, func(ctx context.Context) (bool, error) { // It fails only at shutdown.
		err := p.moveVariables(ctx)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot move the install variables", "from", p.InstallCredentials, "to", p.DefaultCredentials)
		}
		return err == nil, nil
	})
	return nil
}

// moveVariables overwrites only blanks, so that an old variable cannot undo a rotation.
func (p *provider) moveVariables(ctx context.Context) error {
	variables := &corev1.Secret{}
	if err := p.live.Get(ctx, p.InstallCredentials, variables); err != nil {
		return client.IgnoreNotFound(err)
	}
	maps.DeleteFunc(variables.Data, func(_ string, value []byte) bool { return isBlank(value) })

	secret := &corev1.Secret{}
	err := p.live.Get(ctx, p.DefaultCredentials, secret)
	switch {
	case len(variables.Data) == 0:
		err = nil
	case apierrors.IsNotFound(err):
		secret.ObjectMeta = metav1.ObjectMeta{Namespace: p.DefaultCredentials.Namespace, Name: p.DefaultCredentials.Name}
		secret.Data = variables.Data
		err = p.client.Create(ctx, secret)
	case err == nil:
		before := secret.DeepCopy()
		for key, value := range secret.Data {
			if !isBlank(value) || variables.Data[key] == nil {
				variables.Data[key] = value
			}
		}
		secret.Data = variables.Data
		err = p.client.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	if err != nil {
		return fmt.Errorf("writing the default Secret: %w", err)
	}
	return client.IgnoreNotFound(p.client.Delete(ctx, variables))
}

// isBlank allows for clusterctl, which knows no empty default and gives two quotes instead.
func isBlank(value []byte) bool { return strings.Trim(string(value), "\" \n") == "" }
