// Package controller holds the provider's reconcilers.
package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/tools/events"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/rackyard/rackyard/operators/capi-maas/internal/poll"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/workload"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=maasclusters;maasmachines,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=maasmachinetemplates,verbs=get;list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=maasclusters/status;maasmachines/status;maasmachinetemplates/status,verbs=patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;patch

// recordLocks is large enough that clusters seldom share a lock, and so a slow MAAS.
const recordLocks = 1024

// Options are the provider's settings.
type Options struct {
	// DefaultCredentials is the Secret for MaasClusters that name none. It may be zero.
	DefaultCredentials client.ObjectKey
	// InstallCredentials is a Secret whose values are moved into the default one. It may be zero.
	InstallCredentials client.ObjectKey
	// PollInterval is how often servers are read while they deploy or are released.
	PollInterval time.Duration
	// SweepInterval is how often everything else is checked for drift.
	SweepInterval time.Duration
	// RetryInterval is how often a request that MAAS refused is made again.
	RetryInterval time.Duration
	// CallTimeout limits each call to MAAS.
	CallTimeout time.Duration
	// SettleTime is how long after a timeout MAAS may still carry out an allocation.
	SettleTime time.Duration
}

// DefaultOptions suit a real MAAS, which retries a conflicting transaction for 90 seconds.
func DefaultOptions() Options {
	return Options{
		PollInterval:  3 * time.Second,
		SweepInterval: 30 * time.Second,
		RetryInterval: 20 * time.Second,
		CallTimeout:   time.Minute,
		SettleTime:    2 * time.Minute,
	}
}

// provider is what the reconcilers share.
type provider struct {
	Options

	client    client.Client
	live      client.Reader
	recorder  events.EventRecorder
	poller    *poll.Poller
	records   keymutex.KeyMutex
	workloads *workload.Monitor
	// activeSince is when this process began to lead.
	activeSince func() time.Time
}

// Setup adds the provider to a manager. Cluster API's CRDs need not be installed yet.
func Setup(mgr manager.Manager, opts Options) error {
	p := &provider{
		Options:  opts,
		client:   mgr.GetClient(),
		live:     mgr.GetAPIReader(),
		recorder: mgr.GetEventRecorder("rackyard-capi-maas"),
		poller:   poll.New(opts.PollInterval, opts.SweepInterval),
		records:  keymutex.NewHashed(recordLocks),

		activeSince: sync.OnceValue(time.Now),
	}
	return errors.Join(
		mgr.Add(p.poller),
		mgr.Add(manager.RunnableFunc(p.settleDefaults)),
		setupWorkloads(mgr, p),
		setupClusters(mgr, p),
		setupMachines(mgr, p),
		setupTemplates(mgr),
		setupSecrets(mgr, p),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			p.activeSince()
			p.announceClusterAPI(ctx, mgr.GetLogger())
			return nil
		})),
	)
}
