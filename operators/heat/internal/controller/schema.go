package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
	syncSuffix = "db-sync"

	// These tell what a Job has achieved once it is complete.
	releaseAnnotation = "heat.rackyard.io/release"
	schemaAnnotation  = "heat.rackyard.io/schema-revision"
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
	if !workload.JobIs(job, batchv1.JobComplete) {
		in.sync = job
		return nil
	}
	// Without its key and database, a record would refuse every key. The sync is then repeated.
	if in.state.get(stateKey) != "" {
		achieved := map[string]string{stateRelease: job.Annotations[releaseAnnotation], stateSchema: job.Annotations[schemaAnnotation]}
		if err := in.save(ctx, in.state, achieved); err != nil {
			return err
		}
		in.heat.Status.Release = achieved[stateRelease]
	}
	return in.deleteJob(ctx, job)
}

// syncSchema returns nil once the schema fits the images.
func (in *installation) syncSchema(ctx context.Context) error {
	job, files := in.syncJob()
	needed := !in.contents.HasSchema || in.state.get(stateSchema) != job.Annotations[schemaAnnotation]
	if in.sync != nil {
		if err := in.followSync(ctx, needed && in.sync.Annotations[specHashAnnotation] == job.Annotations[specHashAnnotation]); err != nil {
			return err
		}
	}
	if !needed {
		return nil
	}

	if err := in.store.applySecret(ctx, in.heat, configName(job.Name), files); err != nil {
		return err
	}
	if err := in.store.claim(in.heat, job); err != nil {
		return err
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

	images := []string{in.api.workload.ContainerImage, in.cfnAPI.workload.ContainerImage, task.workload.ContainerImage}
	release := in.config.Profile.Release.String()
	schema := workload.Hash(append([]string{release, in.config.Database.String()}, images...))
	if in.releaseForced() {
		images = nil
	}
	job := &batchv1.Job{Spec: in.pods(spec).SchemaSync(slices.Compact(images))}
	job.ObjectMeta = metav1.ObjectMeta{Namespace: in.heat.Namespace, Name: task.name, Annotations: map[string]string{
		releaseAnnotation:  release,
		schemaAnnotation:   schema,
		specHashAnnotation: workload.Hash([]string{schema, workload.Hash(job.Spec), in.heat.Annotations[meta.ReconcileAtAnnotation]}),
	}}
	return job, files
}

// followSync reports on the existing Job. It returns nil after removing one that is no longer wanted.
func (in *installation) followSync(ctx context.Context, wanted bool) error {
	job := in.sync
	pods, err := in.store.pods(ctx, job.Namespace, job.Spec.Selector)
	if err != nil {
		return err
	}
	failed := workload.JobIs(job, batchv1.JobFailed)
	switch trouble := in.redact(workload.Trouble(pods)); {
	case wanted && failed:
		return outcome.Stall(heatv1.ReasonSchemaSyncFailed,
			"Job %q could not sync the schema, so no pod was replaced. Correct the cause or the image: %s",
			job.Name, cmp.Or(trouble, "its pods are gone"))
	case wanted:
		return in.syncing(job, trouble)
	case !failed && workload.Working(pods):
		// MySQL can't roll back half a migration.
		return in.syncing(job, "it is for an earlier spec, and is left to finish")
	default:
		return in.deleteJob(ctx, job)
	}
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
