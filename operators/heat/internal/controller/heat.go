package controller

import (
	"context"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/operators/heat/internal/config"
	"github.com/rackyard/rackyard/operators/heat/internal/database"
	"github.com/rackyard/rackyard/operators/heat/internal/health"
	"github.com/rackyard/rackyard/operators/heat/internal/keystone"
	"github.com/rackyard/rackyard/operators/heat/internal/reach"
	"github.com/rackyard/rackyard/pkg/driver"
)

type heatReconciler struct {
	Options

	store   store
	cache   client.Reader
	monitor *health.Monitor
	// registered maps each Heat to its last visit to Keystone.
	registered sync.Map
}

// installation is one Heat, with what a pass has learnt of it so far.
type installation struct {
	*heatReconciler

	heat *heatv1.Heat
	key  client.ObjectKey

	config   config.Installation
	keystone keystone.Settings
	network  reach.Network

	api, cfnAPI, engine part

	state, generated state
	contents         database.Contents
	// sync is the schema Job, unless there is none or it is complete.
	sync     *batchv1.Job
	children []driver.Object
	// keystoneTrouble is a failure that the rollout did not have to wait for.
	keystoneTrouble error
}

// Reconcile takes the steps in order, and each needs all before it. So a refusal
// or a failure before deploy leaves the running pods as they are. The exception
// is a Keystone failure when the pods need nothing new of Keystone: see register.
func (r *heatReconciler) Reconcile(ctx context.Context, heat *heatv1.Heat) error {
	in := &installation{heatReconciler: r, heat: heat, key: client.ObjectKeyFromObject(heat)}
	if driver.RetryRequested(heat) {
		r.forget(in.key)
	}
	for _, step := range []func(context.Context) error{
		in.countPods,
		in.loadState,
		in.collectSync,
		in.readInputs,
		in.readOwnSecrets,
		in.refuseUnsafeChange,
		in.claimBackends,
		in.checkBrokers,
		in.guardPasswordChange,
		in.prepareDatabase,
		in.generateSecrets,
		in.syncSchema,
		in.register,
		in.deploy,
		in.schedulePurges,
		in.reportKeystone,
		in.awaitRollouts,
	} {
		if err := step(ctx); err != nil {
			// An answer from before the trouble proves nothing after it.
			r.monitor.Forget(in.key)
			return err
		}
	}
	return in.verify()
}

func (r *heatReconciler) forget(key client.ObjectKey) {
	r.monitor.Forget(key)
	r.registered.Delete(key)
}
