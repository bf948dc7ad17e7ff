package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/claim"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// converge takes steps until one has to wait. No step is taken twice in a pass, so a MAAS that
// accepts a request and changes nothing is asked again only with back-off.
func (p *machinePass) converge(ctx context.Context, server *maas.Server) error {
	for taken := map[claim.Step]bool{}; ; {
		step := p.claim.Next(server, p.machine.Status.SystemID)
		p.describe(server, step == claim.Lost)
		if taken[step] {
			return fmt.Errorf("MAAS accepted the request to %s the server, but does not show it", step)
		}
		taken[step] = true

		var err error
		if server, err = p.take(ctx, step, server); err != nil {
			return err
		}
	}
}

// take returns the server as the step left it, or the outcome of the pass.
func (p *machinePass) take(ctx context.Context, step claim.Step, server *maas.Server) (*maas.Server, error) {
	switch step {
	case claim.Allocate:
		return p.allocate(ctx)
	case claim.Mark:
		marked, err := p.api.Annotate(ctx, server.SystemID, p.claim.Marks())
		return &marked, wrap(err, "marking %s", server.Hostname)
	case claim.Deploy:
		return p.deploy(ctx, *server)
	case claim.Publish:
		p.claim.Published = server.SystemID
		return server, driver.Patch(ctx, func() { p.machine.Spec.ProviderID = claim.ProviderID(*server) })
	case claim.Condemn:
		return nil, p.condemn(ctx, p.claim.Fault(*server))
	case claim.Release:
		return nil, p.giveBack(ctx, *server)
	case claim.Lost:
		return nil, p.lost()
	case claim.GiveUp:
		return nil, p.giveUp()
	default:
		return nil, p.report(*server)
	}
}

func (p *machinePass) allocate(ctx context.Context) (*maas.Server, error) {
	if !p.cluster.DeletionTimestamp.IsZero() || !p.owner.DeletionTimestamp.IsZero() {
		return nil, outcome.Wait(maasv1.ReasonWaitingForCluster, "No server is allocated, since the Machine or MaasCluster %s is being deleted", p.cluster.Name)
	}
	if err := cmp.Or(p.awaitUnanswered(), p.readUserData(ctx)); err != nil {
		return nil, err
	}
	if err := p.storeToken(ctx); err != nil {
		return nil, err
	}
	want, err := p.constraints(ctx)
	if err == nil {
		err = p.confirm(ctx, p.machine)
	}
	if err != nil {
		return nil, p.explainAllocation(err)
	}

	server, err := p.api.Allocate(ctx, p.claim.Token, want, "For MaasMachine "+client.ObjectKeyFromObject(p.machine).String())
	if maas.Pending(err) {
		p.machine.Status.UnansweredAllocationTime = new(metav1.Now())
	}
	return &server, p.explainAllocation(err)
}

func (p *machinePass) constraints(ctx context.Context) (maas.Constraints, error) {
	spec := p.machine.Spec
	want := maas.Constraints{
		CPUs: int(spec.MinCPU), MemoryMiB: int(spec.MinMemory), RootDiskGB: int(spec.MinDiskSize),
		Architecture: spec.Architecture, Tags: spec.Tags, ExcludedTags: spec.ExcludedTags,
		Zone: cmp.Or(p.owner.Spec.FailureDomain, spec.FailureDomain), Pool: spec.ResourcePool,
		Hostname: spec.Hostname, SystemID: spec.SystemID,
	}
	if len(p.claim.Failures) == 0 || want.Hostname != "" || want.SystemID != "" {
		return want, nil
	}
	available, err := p.api.Available(ctx, want)
	if err != nil {
		return want, err
	}
	if len(available) == 0 {
		return want, p.noCapacity("none is Ready")
	}
	want.SystemID = p.claim.Prefer(available).SystemID
	return want, nil
}

func (p *machinePass) explainAllocation(err error) error {
	for _, known := range []struct{ parameter, reason, field string }{
		{"tags", maasv1.ReasonUnknownTag, "spec.tags"},
		{"not_tags", maasv1.ReasonUnknownTag, "spec.excludedTags"},
		{"zone", maasv1.ReasonUnknownZone, "the failure domain"},
		{"pool", maasv1.ReasonUnknownPool, "spec.resourcePool"},
		{"arch", maasv1.ReasonUnknownArchitecture, "spec.architecture"},
	} {
		if maas.Rejects(err, known.parameter) {
			return p.refused(known.reason, "MAAS refuses to allocate (%v): correct %s, or add it to MAAS", err, known.field)
		}
	}
	if errors.Is(err, maas.ErrConflict) {
		return p.noCapacity(err.Error())
	}
	if _, fromMAAS := errors.AsType[*maas.Error](err); fromMAAS {
		return fmt.Errorf("allocating a server: %w", err)
	}
	return err
}

func (p *machinePass) noCapacity(detail string) error {
	return outcome.Wait(maasv1.ReasonNoCapacity, "MAAS has no free server that matches (%s): free or enlist one, or ask for less", detail).After(p.RetryInterval)
}

// awaitUnanswered gives an allocation that timed out the time to show up.
func (p *machinePass) awaitUnanswered() error {
	if since := p.machine.Status.UnansweredAllocationTime; since != nil && time.Since(since.Time) < p.SettleTime {
		return p.unanswered(since.Time)
	}
	p.machine.Status.UnansweredAllocationTime = nil
	return nil
}

func (p *machinePass) unanswered(since time.Time) error {
	return outcome.Wait(maasv1.ReasonAllocationUnanswered, "MAAS may still carry out an unanswered request for a server: wait until %s",
		since.Add(p.SettleTime).UTC().Format(time.RFC3339)).After(p.PollInterval)
}

func (p *machinePass) readUserData(ctx context.Context) error {
	name := p.owner.Spec.Bootstrap.DataSecretName
	if name == nil {
		return outcome.Wait(maasv1.ReasonWaitingForBootstrapData, "Machine %s has no bootstrap data yet: see its BootstrapConfigReady condition", p.owner.Name)
	}
	if p.userData != nil {
		return nil
	}
	var secret corev1.Secret
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.machine.Namespace, Name: *name}, &secret); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading the bootstrap data: %w", err)
	}
	if len(secret.Data["value"]) == 0 {
		return outcome.Wait(maasv1.ReasonWaitingForBootstrapData, "Secret %q is missing, or has no key \"value\": see Machine %s", *name, p.owner.Name).After(p.RetryInterval)
	}
	p.userData = secret.Data["value"]
	return nil
}

func (p *machinePass) deploy(ctx context.Context, server maas.Server) (*maas.Server, error) {
	if err := p.readUserData(ctx); err != nil {
		return nil, err
	}
	spec := p.machine.Spec
	deploying, err := p.api.Deploy(ctx, server.SystemID, maas.Deployment{
		Image: spec.Image, Kernel: spec.Kernel, InMemory: spec.DeployInMemory, UserData: p.userData, Agent: p.claim.Token,
	})
	switch {
	case maas.Rejects(err, "distro_series", "osystem"):
		return nil, p.refused(maasv1.ReasonUnknownImage, "MAAS has no image %q for %s: import it, or replace the Machine", spec.Image, server.Hostname)
	case maas.Rejects(err, "hwe_kernel"):
		return nil, p.refused(maasv1.ReasonUnknownKernel, "MAAS refuses the kernel for %s (%v): import it, or replace the Machine", server.Hostname, err)
	case maas.Rejects(err, "network", "storage"):
		return nil, p.condemn(ctx, claim.Failed(server, err.Error()))
	}
	return &deploying, wrap(err, "deploying %s", server.Hostname)
}

// condemn records a failure. The release is left to the next pass, which the record sets off and
// which reads the server anew.
func (p *machinePass) condemn(ctx context.Context, failure *claim.Failure) error {
	err := driver.Patch(ctx, func() {
		metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, maasv1.FailuresAnnotation, p.claim.WithFailure(*failure))
	})
	if err != nil {
		return err
	}
	p.recorder.Eventf(p.machine, nil, corev1.EventTypeWarning, failure.Reason, "Deploy", "%s", failure.Message)
	return outcome.Wait(maasv1.ReasonReleasing, "%s; releasing it", failure.Message)
}

func (p *machinePass) giveUp() error {
	last := p.claim.LastFailure()
	remedy := "mend the servers, then raise spec.maxDeployAttempts or replace the Machine"
	if last.Reason == maasv1.ReasonImageMismatch {
		remedy = "replace the Machine with one that names the image in full"
	}
	tried := make([]string, len(p.claim.Failures))
	for i, failure := range p.claim.Failures {
		tried[i] = failure.SystemID
	}
	return outcome.Stall(cmp.Or(last.Reason, maasv1.ReasonDeploymentFailed),
		"%s. Gave up after trying %s: %s", last.Message, strings.Join(tried, ", "), remedy)
}
