// Package fleet connects each Fleet to its cloud, discovers its hosts and keeps its ledger true.
package fleet

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/hold"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
	"github.com/rackyard/rackyard/pkg/secrets"
)

// +kubebuilder:rbac:groups=hypervisor.rackyard.io,resources=fleets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=hypervisor.rackyard.io,resources=fleets/status,verbs=patch
// +kubebuilder:rbac:groups=hypervisor.rackyard.io,resources=hypervisors,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=hypervisor.rackyard.io,resources=evictions;hypervisorrollouts;failovers,verbs=get
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	cloudsKey = "clouds.yaml"
	caKey     = "ca.crt"
	// capoCAKey is where Cluster API's OpenStack provider and ORC keep the CA, so their Secrets work as they are.
	capoCAKey = "cacert"
)

type reconciler struct {
	client client.Client
	live   client.Reader
	clouds *cloud.Registry
	holds  hold.Keeper
}

// Setup adds the controller.
func Setup(mgr manager.Manager, clouds *cloud.Registry) error {
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), clouds: clouds,
		holds: hold.Keeper{Client: mgr.GetClient(), Live: mgr.GetAPIReader()},
	}
	c := driver.New(mgr, "fleet", r, driver.WithFinalizer(hypervisorv1.FleetFinalizer))
	c.WatchSecrets(func(f *hypervisorv1.Fleet) []string { return []string{f.Spec.CredentialsRef.Name} })
	c.Builder().WatchesRawSource(clouds.FleetSource())
	c.Gauge("rackyard_hypervisor_fleets", "Fleets by the reason of their Degraded condition, or else of Ready.", "reason", gaugeReason)
	return c.Complete()
}

func (r *reconciler) Reconcile(ctx context.Context, fleet *hypervisorv1.Fleet) error {
	edited := fleet.Status.ObservedGeneration > 0 && fleet.Status.ObservedGeneration != fleet.Generation
	if edited || driver.RetryRequested(fleet) {
		r.clouds.Refresh(fleet)
	}
	c, err := r.connect(ctx, fleet)
	if err != nil && cloud.IsDuplicate(fleet) {
		// Only a reading of the cloud can lift that.
		return outcome.Stall(hypervisorv1.ReasonDuplicateFleet, "%s", fleet.Status.Condition(meta.StalledCondition).Message)
	}
	if errors.Is(err, cloud.ErrConnecting) && fleet.Status.IsReady(fleet.Generation) {
		// A restart of the operator says nothing about the cloud.
		return outcome.Done(meta.ReasonSucceeded, "%s", fleet.Status.Condition(meta.ReadyCondition).Message)
	}
	if err != nil {
		driver.RemoveCondition(fleet, hypervisorv1.DegradedCondition)
		return explain(fleet, err)
	}
	if err := r.requireSole(ctx, c); err != nil {
		driver.RemoveCondition(fleet, hypervisorv1.DegradedCondition)
		return err
	}
	if driver.RetryRequested(fleet) {
		// Whoever asks may just have changed the roles, and reads the answer at once.
		if err := c.Nova.RefreshRoles(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cannot refresh the user's roles")
		}
	}
	count(&fleet.Status, c.Snapshot)
	reportDegraded(c)
	if err := r.keepLedger(ctx, c); err != nil {
		return err
	}
	if fleet.Spec.Discover {
		if err := r.discover(ctx, c); err != nil {
			return err
		}
	}
	return outcome.Done(meta.ReasonSucceeded, "Connected to region %s, with Nova %s and Placement %s",
		c.Nova.Region(), c.Nova.ComputeVersion(), c.Nova.PlacementVersion())
}

// Finalize keeps the connection for as long as a holder needs it to return its host.
func (r *reconciler) Finalize(ctx context.Context, fleet *hypervisorv1.Fleet) error {
	var holders []string
	for _, h := range hold.All(fleet) {
		exists, err := r.holderExists(ctx, fleet.Namespace, h.Holder)
		if err != nil {
			return err
		}
		if exists {
			holders = append(holders, h.Holder.String())
		}
	}
	if len(holders) == 0 {
		return nil
	}
	if _, err := r.connect(ctx, fleet); apierrors.ReasonForError(err) != "" {
		return err // The holders report the cloud's own faults.
	}
	return outcome.Wait(hypervisorv1.ReasonHostsHeld, "Hosts are still held by %s: end or delete them",
		strings.Join(holders, ", ")).After(cloud.Interval(fleet))
}

func (r *reconciler) connect(ctx context.Context, fleet *hypervisorv1.Fleet) (*cloud.Cloud, error) {
	config, err := r.config(ctx, fleet)
	if err != nil {
		if outcome.Of(err).Kind != outcome.KindRetry {
			r.clouds.Suspend(ctx, fleet, err)
		}
		return nil, err
	}
	return r.clouds.Track(ctx, fleet, config)
}

func (r *reconciler) config(ctx context.Context, fleet *hypervisorv1.Fleet) (nova.Config, error) {
	secret, err := secrets.Get(ctx, r.client, fleet.Namespace, fleet.Spec.CredentialsRef.Name)
	if err != nil {
		return nova.Config{}, err
	}
	if _, err := secrets.Value(secret, cloudsKey); err != nil {
		return nova.Config{}, err
	}
	config := nova.Config{CloudsYAML: secret.Data[cloudsKey], Cloud: fleet.Spec.Cloud, Region: fleet.Spec.Region, CABundle: secret.Data[caKey]}
	if len(config.CABundle) == 0 {
		config.CABundle = secret.Data[capoCAKey]
	}
	return config, nil
}

// explain gives each way of failing to reach a cloud its reason and remedy. The poller does the retrying.
func explain(fleet *hypervisorv1.Fleet, err error) error {
	secret := fleet.Spec.CredentialsRef.Name
	_, fromCloud := errors.AsType[*nova.Error](err)
	switch {
	case errors.Is(err, cloud.ErrConnecting):
		return outcome.Wait(hypervisorv1.ReasonConnecting, "Reading the cloud for the first time")
	case errors.Is(err, nova.ErrInvalidConfig):
		return outcome.Stall(hypervisorv1.ReasonCloudConfigInvalid, "%w: correct Secret %q, or spec.cloud", err, secret)
	case errors.Is(err, nova.ErrUnauthorized):
		return outcome.Stall(meta.ReasonCredentialsRejected, "%w: correct the credentials in Secret %q", err, secret)
	case errors.Is(err, nova.ErrForbidden):
		return outcome.Stall(meta.ReasonPermissionDenied, "%w: the user in Secret %q needs the admin role", err, secret)
	case errors.Is(err, nova.ErrNoEndpoint):
		return outcome.Stall(hypervisorv1.ReasonCatalogIncomplete, "%w: check the region and the interface", err)
	case errors.Is(err, nova.ErrUnsupportedVersion):
		return outcome.Stall(hypervisorv1.ReasonUnsupportedCloud, "%w", err)
	case errors.Is(err, nova.ErrUntrusted):
		return outcome.Stall(meta.ReasonCertificateUntrusted, "%w: put the CA's certificate in key %s of Secret %q", err, caKey, secret)
	case fromCloud:
		return outcome.Wait(meta.ReasonUnreachable, "%w", err)
	default:
		return err
	}
}

func count(status *hypervisorv1.FleetStatus, snapshot *cloud.Snapshot) {
	status.Hosts, status.HostsUp, status.HostsEnabled = 0, 0, 0
	for _, host := range snapshot.Hosts {
		status.Hosts++
		if host.Up && !host.CellDown {
			status.HostsUp++
		}
		if host.Enabled && !host.CellDown {
			status.HostsEnabled++
		}
	}
}
