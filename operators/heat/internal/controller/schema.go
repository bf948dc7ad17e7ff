package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/outcome"
)

const (
	// syncSuffix names the one Job of a Heat. One name rules out two migrations at once.
	// The Job has no owner and no TTL: deleting the Heat must not cut a migration
	// short, and a finished one must stay until it has been recorded.
	syncSuffix = "db-sync"
	// syncRetry is how long a failed Job stays to be read.
	syncRetry = 10 * time.Minute

	// These tell what a Job has achieved once it is complete.
	releaseAnnotation  = "heat.rackyard.io/release"
	schemaAnnotation   = "heat.rackyard.io/schema-revision"
	databaseAnnotation = "heat.rackyard.io/database"
)

// collectSync records a finished sync, even if the spec has changed since:
// the schema has moved, and the guards have to know.
func (in *installation) collectSync(ctx context.Context) error {
	job := &batchv1.Job{}
	key := client.ObjectKey{Namespace: in.heat.Namespace, Name: workload.Name(in.heat.Name, syncSuffix)}
	if err := in.store.Get(ctx, key, job); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading Job %q: %w", key.Name, err)
	}
	if err := in.store.claim(in.heat, job); err != nil {
		return explainWrite(job, err)
	}
	if _, complete := workload.JobIs(job, batchv1.JobComplete); !complete {
		in.sync = job
		return nil
	}
	// Without its key and database, a record would refuse every key. The sync is then repeated.
	if in.state.get(stateKey) != "" {
		achieved := map[string]string{
			stateRelease:        job.Annotations[releaseAnnotation],
			stateSchema:         job.Annotations[schemaAnnotation],
			stateSyncedDatabase: job.Annotations[databaseAnnotation],
		}
		if err := in.save(ctx, in.state, achieved); err != nil {
			return err
		}
		in.heat.Status.Release = achieved[stateRelease]
	}
	return in.deleteJob(ctx, job)
}

func (in *installation) images() []string {
	return []string{in.api.workload.ContainerImage, in.cfnAPI.workload.ContainerImage, in.engine.workload.ContainerImage}
}

func (in *installation) schemaRevision() string {
	return workload.Hash(append(in.images(), in.config.Profile.Release.String(), in.config.Database.String()))
}

// syncSchema returns nil once the schema fits the images.
func (in *installation) syncSchema(ctx context.Context) error {
	job, files := in.syncJob()
	needed := !in.contents.HasSchema || in.state.get(stateSchema) != in.schemaRevision()
	current := needed && in.sync != nil && in.sync.Annotations[specHashAnnotation] == job.Annotations[specHashAnnotation]
	if in.sync != nil && !current {
		if err := in.retireSync(ctx); err != nil {
			return err
		}
	}
	if !needed {
		return nil
	}

	if err := in.store.applySecret(ctx, in.heat, configName(job.Name), files); err != nil {
		return err
	}
	if current {
		return in.followSync(ctx)
	}
	if err := in.store.Create(ctx, job); err != nil {
		return explainWrite(job, err)
	}
	return in.syncing(job, "")
}

// syncJob has a configuration of its own, so that the running pods keep theirs if it fails.
func (in *installation) syncJob() (*batchv1.Job, map[string][]byte) {
	task := in.engine
	task.name, task.config.OneShot = workload.Name(in.heat.Name, syncSuffix), true
	spec, files := in.render(task)

	checked := slices.Compact(in.images())
	if in.releaseForced() {
		checked = nil
	}
	job := &batchv1.Job{Spec: in.pods(*spec.DeepCopy()).SchemaSync(checked)}
	job.Namespace, job.Name, job.Labels = in.heat.Namespace, task.name, workload.Labels(in.heat.Name)
	job.Annotations = map[string]string{
		releaseAnnotation:  in.config.Profile.Release.String(),
		schemaAnnotation:   in.schemaRevision(),
		databaseAnnotation: in.config.Database.String(),
		specHashAnnotation: workload.Hash([]string{in.schemaRevision(), workload.Hash(job.Spec), in.heat.Annotations[meta.ReconcileAtAnnotation]}),
	}
	return job, files
}

// followSync reports on the Job of the present spec.
func (in *installation) followSync(ctx context.Context) error {
	job := in.sync
	pods, err := in.store.pods(ctx, job.Namespace, job.Spec.Selector)
	if err != nil {
		return err
	}
	trouble := in.redact(workload.Trouble(pods))
	since, failed := workload.JobIs(job, batchv1.JobFailed)
	if !failed {
		return in.syncing(job, trouble)
	}
	if time.Since(since) >= syncRetry {
		if err := in.deleteJob(ctx, job); err != nil {
			return err
		}
	}
	return outcome.Stall(heatv1.ReasonSchemaSyncFailed,
		"Job %q could not sync the schema, so no pod was replaced. Correct the cause or the image: %s",
		job.Name, cmp.Or(trouble, "its pods are gone")).After(in.CheckInterval)
}

// retireSync removes the Job of an earlier spec, unless it is migrating: MySQL can't roll back half of that.
func (in *installation) retireSync(ctx context.Context) error {
	job := in.sync
	pods, err := in.store.pods(ctx, job.Namespace, job.Spec.Selector)
	if err != nil {
		return err
	}
	if _, failed := workload.JobIs(job, batchv1.JobFailed); !failed && workload.Working(pods) {
		return in.syncing(job, "it is for an earlier spec, and is left to finish")
	}
	return in.deleteJob(ctx, job)
}

func (in *installation) syncing(job *batchv1.Job, detail string) error {
	if detail != "" {
		detail = ": " + detail
	}
	return outcome.Wait(heatv1.ReasonSchemaSyncing, "Waiting for Job %q to sync the schema to release %s%s",
		job.Name, job.Annotations[releaseAnnotation], detail).After(in.CheckInterval)
}

func (in *installation) deleteJob(ctx context.Context, job *batchv1.Job) error {
	err := in.store.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground),
		client.Preconditions{UID: &job.UID, ResourceVersion: &job.ResourceVersion})
	return explainWrite(job, client.IgnoreNotFound(err))
}
