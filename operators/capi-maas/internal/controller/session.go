package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/poll"
	"github.com/rackyard/rackyard/pkg/outcome"
	"github.com/rackyard/rackyard/pkg/secrets"
)

// The keys of a credentials Secret.
const (
	endpointKey = "MAAS_ENDPOINT"
	apiKeyKey   = "MAAS_API_KEY"
	caKey       = "ca.crt"
	// namespacesKey, in the default Secret, lists the namespaces that may use it.
	namespacesKey = "MAAS_ALLOWED_NAMESPACES"
)

// session is one reconciliation's use of MAAS.
type session struct {
	*provider

	api    *maas.Client
	secret client.ObjectKey
	// seen is what the poll should compare MAAS with, once the reconciliation is over.
	seen poll.View
}

// credentialsOf is the Secret that an object names in its own namespace, or "" for the default.
func credentialsOf(obj client.Object) string {
	cluster, isCluster := obj.(*maasv1.MaasCluster)
	switch {
	case !isCluster:
		return obj.GetAnnotations()[maasv1.CredentialsAnnotation]
	case cluster.Spec.CredentialsRef != nil:
		return cluster.Spec.CredentialsRef.Name
	default:
		return ""
	}
}

// withSession runs work against obj's MAAS, words its failures, and hands what it saw to the poll.
func (p *provider) withSession(ctx context.Context, obj client.Object, feed *poll.Feed, work func(*session) error) error {
	s := &session{provider: p, secret: p.DefaultCredentials}
	if name := credentialsOf(obj); name != "" {
		s.secret = client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}
	}
	defer func() { feed.Watch(obj, s.api, s.seen) }()

	if err := s.connect(ctx, obj.GetNamespace()); err != nil {
		if o, decided := errors.AsType[*outcome.Outcome](err); decided && s.secret.Namespace != obj.GetNamespace() {
			return o.After(p.RetryInterval) // With --namespace, no watch covers the default Secret.
		}
		return err
	}
	return s.explain(work(s))
}

func (s *session) connect(ctx context.Context, namespace string) error {
	if s.secret.Name == "" {
		return outcome.Stall(meta.ReasonSecretMissing, "The provider has no default credentials: set the MaasCluster's spec.credentialsRef")
	}
	secret, err := secrets.Get(ctx, s.live, s.secret.Namespace, s.secret.Name)
	if err != nil {
		return err
	}
	if !allows(secret, namespace) {
		return outcome.Wait(maasv1.ReasonNamespaceNotAllowed, "Namespace %s may not use the default key, so nothing is changed in MAAS: "+
			"have an administrator add it to %s in Secret %s, or set the MaasCluster's spec.credentialsRef", namespace, namespacesKey, s.secret)
	}
	config := maas.Config{CA: string(secret.Data[caKey]), Timeout: s.CallTimeout}
	if config.Endpoint, err = secrets.Value(secret, endpointKey); err != nil {
		return err
	}
	if config.APIKey, err = secrets.Value(secret, apiKeyKey); err != nil {
		return err
	}
	config.Endpoint, config.APIKey = strings.TrimSpace(config.Endpoint), strings.TrimSpace(config.APIKey)
	if s.api, err = s.poller.Client(config); err != nil {
		return outcome.Stall(meta.ReasonSecretInvalid, "Secret %s is not usable: %v", s.secret, err)
	}
	return nil
}

// explain gives a failed call its reason and remedy.
func (s *session) explain(err error) error {
	failure, failed := errors.AsType[*maas.Error](err)
	if _, decided := errors.AsType[*outcome.Outcome](err); decided || !failed {
		return err
	}
	at := fmt.Sprintf("MAAS at %s", s.api.Endpoint())
	switch {
	case errors.Is(failure, maas.ErrUnreachable):
		return outcome.Retry(meta.ReasonUnreachable, "%s does not answer (%w): check it, and %s in Secret %s", at, err, endpointKey, s.secret).After(failure.RetryAfter)
	case errors.Is(failure, maas.ErrUnavailable), errors.Is(failure, maas.ErrConflict):
		return outcome.Retry(maasv1.ReasonUnavailable, "%s is busy or failing (%w): if this lasts, read its logs", at, err).After(failure.RetryAfter)
	case errors.Is(failure, maas.ErrUnauthorized):
		return s.refused(meta.ReasonCredentialsRejected, "%s refuses the key (%w): correct %s in Secret %s, or else the clocks", at, err, apiKeyKey, s.secret)
	case errors.Is(failure, maas.ErrForbidden):
		return s.refused(meta.ReasonPermissionDenied, "%s forbids this to the key in Secret %s (%w): use a key with that permission", at, s.secret, err)
	case errors.Is(failure, maas.ErrUntrusted):
		return s.refused(meta.ReasonCertificateUntrusted, "%s is not trusted (%w): put its CA into %s of Secret %s", at, err, caKey, s.secret)
	case errors.Is(failure, maas.ErrNotMAAS):
		return s.refused(maasv1.ReasonWrongEndpoint, "%s is not the MAAS API (%w): correct %s in Secret %s", s.api.Endpoint(), err, endpointKey, s.secret)
	default:
		return s.refused(maasv1.ReasonRejected, "%s rejects a request (%w): correct the spec, or the cause in MAAS", at, err)
	}
}

// refused is a stall that is tried again, since the remedy may be applied in MAAS, unseen.
func (s *session) refused(reason, format string, args ...any) *outcome.Outcome {
	return outcome.Stall(reason, format, args...).After(s.RetryInterval)
}

func (s *session) sawServer(id string, server maas.Server) {
	if s.seen.Servers == nil {
		s.seen.Servers = map[string]maas.Server{}
	}
	s.seen.Servers[id] = server
}
