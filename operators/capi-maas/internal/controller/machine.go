package controller

import (
	"cmp"
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/predicates"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/claim"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/poll"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
	"github.com/rackyard/rackyard/pkg/peer"
)

type machineReconciler struct {
	*provider
	feed      *poll.Feed
	lanes     *lanes
	vacancies *vacancies
}

// machinePass is one reconciliation of a MaasMachine.
type machinePass struct {
	*session

	vacancies *vacancies

	machine *maasv1.MaasMachine
	claim   claim.Claim
	// owner and cluster may be nil during a deletion.
	owner   *clusterv1.Machine
	cluster *maasv1.MaasCluster
	// userData is read only while the machine has yet to be deployed.
	userData []byte
	// spent are the servers that bear the token and are bound for a release, beside the current one.
	spent []maas.Server
}

func setupMachines(mgr manager.Manager, p *provider) error {
	r := &machineReconciler{provider: p, feed: p.poller.Feed(p.client, func() client.Object { return &maasv1.MaasMachine{} })}
	r.lanes, r.vacancies = newLanes(mgr, r.feed.Wake), &vacancies{lifetime: p.SweepInterval, listings: map[string]*listing{}}
	c := driver.New(mgr, "maasmachine", r, driver.WithFinalizer(maasv1.MachineFinalizer), driver.WithWorkers(r.lanes.workers()))
	list := &maasv1.MaasMachineList{}
	watchCredentials(c, p, list)
	c.Gauge("rackyard_maas_machines", "MaasMachines by the reason of their Ready condition.", "reason", func(m *maasv1.MaasMachine) string {
		return ptr.Deref(m.Status.Condition(meta.ReadyCondition), metav1.Condition{}).Reason
	})

	ofMachine := handler.EnqueueRequestsFromMapFunc(util.MachineToInfrastructureMapFunc(maasv1.GroupVersion.WithKind("MaasMachine")))
	ofCluster := handler.EnqueueRequestsFromMapFunc(p.inCluster(list, client.Object.GetName))
	clusterNews := predicates.ClusterPausedTransitionsOrInfrastructureProvisioned(mgr.GetScheme(), mgr.GetLogger())
	clusterNews.CreateFunc = func(event.CreateEvent) bool { return true }
	c.Builder().
		WatchesRawSource(r.feed).
		WatchesRawSource(peer.Source(mgr, &clusterv1.Machine{}, ofMachine, predicate.GenerationChangedPredicate{})).
		WatchesRawSource(peer.Source(mgr, &clusterv1.Cluster{}, ofCluster, clusterNews)).
		Watches(&maasv1.MaasCluster{}, handler.EnqueueRequestsFromMapFunc(p.inCluster(list, clusterName)),
			builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})))
	return c.Complete()
}

func (r *machineReconciler) PausedBy(ctx context.Context, m *maasv1.MaasMachine) (string, error) {
	dropInherited(m)
	return pausedBy(ctx, r.client, m)
}

func (r *machineReconciler) Reconcile(ctx context.Context, m *maasv1.MaasMachine) error {
	pass, err := r.prepare(ctx, m)
	if err != nil {
		return err
	}
	return r.lanes.run(m, func() error { return r.converge(ctx, pass) })
}

func (r *machineReconciler) converge(ctx context.Context, pass *machinePass) error {
	m, observed := pass.machine, false
	err := r.withSession(ctx, m, r.feed, func(s *session) error {
		pass.session = s
		server, err := pass.observe(ctx)
		reason := outcome.Of(err).Reason
		observed = err == nil || reason == maasv1.ReasonAdoptionRefused || reason == maasv1.ReasonNotConnected
		if err != nil {
			s.seen.Blind = !observed && pass.claim.Published != ""
			return err
		}
		err = pass.converge(ctx, server)
		// This comes last, since a release may wait long for the very BMC that failed.
		if delay, again := pass.tendSpent(ctx); again {
			r.feed.WakeAfter(client.ObjectKeyFromObject(m), delay)
		}
		return err
	})
	switch {
	case m.Spec.ProviderID == "":
		return err
	case !observed:
		return r.unobserved(m, err)
	}
	driver.SetCondition(m, maasv1.ServerObservedCondition, true, maasv1.ReasonObserved, "")
	return err
}

// prepare waits, in the contract's order, for all that comes before the first call to MAAS.
func (r *machineReconciler) prepare(ctx context.Context, m *maasv1.MaasMachine) (*machinePass, error) {
	owner, err := util.GetOwnerMachine(ctx, r.client, m.ObjectMeta)
	if err := cmp.Or(client.IgnoreNotFound(err), refuseLXD(m.Spec.LXD)); err != nil {
		return nil, err
	}
	if owner == nil {
		return nil, r.awaitOwner("Machine")
	}
	if err := inheritLabels(ctx, m, owner); err != nil {
		return nil, err
	}
	pass, err := r.newPass(ctx, m)
	if err != nil {
		return nil, err
	}
	cluster, err := clusterOf(ctx, r.client, m)
	if err != nil {
		return nil, err
	}

	pass.owner = owner
	switch started := pass.claim.Token != "" || pass.claim.Published != ""; {
	case cluster == nil || pass.cluster == nil:
		return nil, outcome.Wait(maasv1.ReasonWaitingForCluster, "Cluster %s or its MaasCluster does not exist: create it", clusterName(m))
	case !started && !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false):
		return nil, outcome.Wait(maasv1.ReasonWaitingForCluster, "MaasCluster %s is not provisioned yet: see its conditions", pass.cluster.Name)
	}
	return pass, nil
}

// inheritLabels repeats what Cluster API's controllers do for the machines that they generate,
// since the DNS record and the cluster's deletion find machines by these labels.
func inheritLabels(ctx context.Context, m *maasv1.MaasMachine, owner *clusterv1.Machine) error {
	relabeled := clusterName(m) != owner.Spec.ClusterName
	err := driver.Patch(ctx, func() {
		metav1.SetMetaDataLabel(&m.ObjectMeta, clusterv1.ClusterNameLabel, owner.Spec.ClusterName)
		if util.IsControlPlaneMachine(owner) && !isControlPlane(m) {
			m.Labels[clusterv1.MachineControlPlaneLabel] = ""
		}
	})
	if err == nil && relabeled {
		return driver.ErrNoNews // That Cluster may be paused. The new label wakes us.
	}
	return err
}

// newPass also notes the cluster's credentials on the machine, which may outlive the MaasCluster.
func (r *machineReconciler) newPass(ctx context.Context, m *maasv1.MaasMachine) (*machinePass, error) {
	cluster, err := r.maasClusterOf(ctx, m)
	if err == nil && cluster != nil {
		err = driver.Patch(ctx, func() {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, maasv1.CredentialsAnnotation, credentialsOf(cluster))
			maps.DeleteFunc(m.Annotations, func(key, value string) bool { return key == maasv1.CredentialsAnnotation && value == "" })
		})
	}
	return &machinePass{vacancies: r.vacancies, machine: m, claim: claim.Of(m), cluster: cluster}, err
}

// unobserved keeps a running machine Ready while MAAS cannot be asked. An outage of MAAS harms no
// Node, and must not make Cluster API replace them all.
func (r *machineReconciler) unobserved(m *maasv1.MaasMachine, err error) error {
	failure := outcome.Of(err)
	driver.SetCondition(m, maasv1.ServerObservedCondition, false, failure.Reason, failure.Message)
	if ready := m.Status.Condition(meta.ReadyCondition); ready != nil && ready.Status == metav1.ConditionTrue {
		// The poll wakes us when MAAS is back; the timer is for every other cause.
		return outcome.Done(ready.Reason, "%s", ready.Message).After(10 * r.RetryInterval)
	}
	return err
}

func (r *machineReconciler) Finalize(ctx context.Context, m *maasv1.MaasMachine) error {
	pass, err := r.newPass(ctx, m)
	if err != nil || (pass.claim.Token == "" && pass.claim.Published == "" && m.Status.SystemID == "") {
		return err
	}
	finalize := func() error {
		return r.withSession(ctx, m, r.feed, func(s *session) error {
			pass.session = s
			return pass.finalize(ctx)
		})
	}
	return r.lanes.run(m, func() error { return r.unlessUninstalling(ctx, m, finalize) })
}
