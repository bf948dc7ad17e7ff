package controller

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/heat/internal/config"
	"github.com/rackyard/rackyard/operators/heat/internal/keystone"
	"github.com/rackyard/rackyard/operators/heat/internal/profile"
	"github.com/rackyard/rackyard/operators/heat/internal/reach"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// projectPlaceholder ends a URL that was copied from the catalogue.
var projectPlaceholder = regexp.MustCompile(`/[%$]\((tenant|project)_id\)s/?\s*$`)

// part is one component of a Heat, with inheritance resolved.
type part struct {
	name     string
	workload heatv1.Workload
	config   config.Component

	// The rest is set for the APIs only.
	publicURL, internalURL *url.URL
	issuer                 []byte
}

func (p part) service() keystone.Service {
	role := p.config.Role
	return keystone.Service{
		Name: role.ServiceName, Type: role.ServiceType,
		PublicURL: p.publicURL.String() + role.CatalogPath, InternalURL: p.internalURL.String() + role.CatalogPath,
	}
}

func (in *installation) readParts(ctx context.Context) (err error) {
	spec := &in.heat.Spec
	if in.api, err = in.readAPI(ctx, "spec.heatAPI", profile.API, spec.HeatAPI); err != nil {
		return err
	}
	if in.cfnAPI, err = in.readAPI(ctx, "spec.heatCfnAPI", profile.CfnAPI, spec.HeatCfnAPI); err != nil {
		return err
	}
	in.engine, err = in.readPart(ctx, "spec.heatEngine", profile.Engine, spec.HeatEngine.Workload, spec.HeatEngine.CustomConfig)
	return err
}

func (in *installation) readPart(ctx context.Context, field string, role profile.Role, own heatv1.Workload, spec heatv1.CustomConfig) (part, error) {
	custom, err := in.readCustom(ctx, field, spec)
	return part{
		name:     workload.Name(in.heat.Name, role.Name),
		workload: inherit(&in.heat.Spec, own),
		config: config.Component{
			Role: role, Workers: own.Workers, GraceSeconds: cmp.Or(own.TerminationGracePeriodSeconds, role.GraceSeconds), Custom: custom,
		},
	}, err
}

func inherit(parent *heatv1.HeatSpec, w heatv1.Workload) heatv1.Workload {
	w.ContainerImage = strings.TrimSpace(cmp.Or(w.ContainerImage, parent.ContainerImage))
	w.PriorityClassName = cmp.Or(w.PriorityClassName, parent.PriorityClassName)
	if w.NodeSelector == nil {
		w.NodeSelector = parent.NodeSelector
	}
	if w.Tolerations == nil {
		w.Tolerations = parent.Tolerations
	}
	if w.TopologySpreadConstraints == nil {
		w.TopologySpreadConstraints = parent.TopologySpreadConstraints
	}
	inherited := slices.DeleteFunc(slices.Clone(parent.ExtraMounts), func(m heatv1.Mount) bool {
		return slices.ContainsFunc(w.ExtraMounts, func(own heatv1.Mount) bool { return own.MountPath == m.MountPath })
	})
	w.ExtraMounts = slices.Concat(inherited, w.ExtraMounts)
	return w
}

func (in *installation) readAPI(ctx context.Context, field string, role profile.Role, spec heatv1.APITemplate) (part, error) {
	p, err := in.readPart(ctx, field, role, spec.Workload, spec.CustomConfig)
	if err != nil {
		return p, err
	}
	scheme := "http"
	if spec.CertificateRef != nil {
		scheme = "https"
	}
	serviceURL := func(suffix string) heatv1.URL {
		return heatv1.URL(fmt.Sprintf("%s://%s.%s.svc:%d", scheme, workload.Name(p.name, suffix), in.heat.Namespace, role.Port))
	}
	if p.publicURL, err = parseEndpoint(cmp.Or(spec.PublicURL, serviceURL(publicSuffix))); err != nil {
		return p, invalid(field+".publicURL", err)
	}
	if p.internalURL, err = parseEndpoint(cmp.Or(spec.InternalURL, serviceURL(internalSuffix))); err != nil {
		return p, invalid(field+".internalURL", err)
	}
	if spec.CertificateRef == nil {
		return p, nil
	}
	secret, err := in.secret(ctx, spec.CertificateRef.Name)
	if err != nil {
		return p, err
	}
	// A URL that the user gave may be that of a proxy, which has a certificate of its own.
	return p, p.useCertificate(secret, spec.InternalURL == "")
}

func parseEndpoint(text heatv1.URL) (*url.URL, error) {
	u, err := reach.ParseURL(projectPlaceholder.ReplaceAllString(string(text), ""), "/v1")
	if err == nil && strings.ContainsAny(u.String(), "%$") {
		return nil, errors.New("the catalogue would take its % or $ for a placeholder")
	}
	return u, err
}

func (p *part) useCertificate(secret *corev1.Secret, mustCoverService bool) error {
	p.config.Certificate, p.config.Key, p.issuer = secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey], secret.Data[caKey]
	pair, err := tls.X509KeyPair(p.config.Certificate, p.config.Key)
	if err != nil {
		return outcome.Stall(meta.ReasonSecretInvalid, "Secret %q needs a matching tls.crt and tls.key: %w", secret.Name, err)
	}
	if host := p.internalURL.Hostname(); mustCoverService && pair.Leaf.VerifyHostname(host) != nil {
		return outcome.Stall(meta.ReasonSecretInvalid,
			"The certificate in Secret %q is not valid for %s: add that name to it, or set internalURL", secret.Name, host)
	}
	return nil
}
