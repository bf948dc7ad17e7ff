package controller

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/heat/internal/health"
	"github.com/rackyard/rackyard/operators/heat/internal/keystone"
	"github.com/rackyard/rackyard/operators/heat/internal/reach"
	"github.com/rackyard/rackyard/pkg/outcome"
)

var errLogin = errors.New("the service user has no token")

// verify decides Ready, once every pod is current.
func (in *installation) verify() error {
	revision := []byte(in.api.internalURL.String())
	for _, child := range in.children {
		revision = fmt.Appendln(revision, child.GetUID(), child.GetGeneration())
	}
	verdict := in.monitor.Verdict(in.key, string(revision), in.probe())
	pending := errors.Is(verdict, health.ErrPending)
	switch {
	// A restart of the operator is no reason to doubt a Heat that was Ready.
	case verdict == nil, pending && in.heat.Status.IsReady(in.heat.Generation):
		return outcome.Done(meta.ReasonSucceeded, "%s", in.readyMessage()).After(in.CheckInterval)
	case pending:
		return outcome.Wait(heatv1.ReasonVerifying, "Asking %s for its stacks", in.api.internalURL).After(in.CheckInterval)
	}

	// Drift in Keystone may be the cause, so the next pass looks for it.
	in.registered.Delete(in.key)
	if errors.Is(verdict, errLogin) {
		return in.keystoneFailed(verdict)
	}
	return outcome.Retry(heatv1.ReasonNotAnswering, "No engine answered through %s, see the logs of Deployments %q and %q: %s",
		in.api.internalURL, in.api.name, in.engine.name, in.redact(verdict.Error())).After(in.CheckInterval)
}

func (in *installation) readyMessage() string {
	message := "Heat " + in.config.Profile.Release.String() + " answers through a live engine"
	if spec := &in.heat.Spec; spec.HeatAPI.PublicURL == "" || spec.HeatCfnAPI.PublicURL == "" {
		message += ". Guests outside the cluster can't signal it until both APIs have a publicURL"
	}
	return message
}

// probe outlives the pass, so it takes copies of what it needs.
func (in *installation) probe() health.Probe {
	network, settings, identity, api := in.network, in.keystone, in.config.Identity, in.api
	return func(ctx context.Context) error {
		token, err := keystone.Login(ctx, network, settings, identity.ServiceUser, identity.ServiceProject)
		if err != nil {
			return fmt.Errorf("%w: %w", errLogin, err)
		}
		return health.ListStacks(ctx, trusting(network, api.issuer), api.internalURL, token)
	}
}

// trusting adds the issuer of the API's own certificate to the roots.
func trusting(network reach.Network, issuer []byte) reach.Network {
	if len(issuer) == 0 {
		return network
	}
	if network.Roots != nil {
		network.Roots = network.Roots.Clone()
	} else if network.Roots, _ = x509.SystemCertPool(); network.Roots == nil {
		network.Roots = x509.NewCertPool()
	}
	network.Roots.AppendCertsFromPEM(issuer)
	return network
}
