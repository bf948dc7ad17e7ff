package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/heat/internal/profile"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

const (
	internalSuffix = "internal"
	publicSuffix   = "public"

	// copiedAnnotation lists the annotations that came from the spec, so that they can go again.
	copiedAnnotation    = "heat.rackyard.io/copied-annotations"
	restartedAnnotation = "kubectl.kubernetes.io/restartedAt"
)

// component is a HeatAPI, a HeatCfnAPI or a HeatEngine.
type component struct {
	daemon workload.Daemon
	public heatv1.PublicService
	status *heatv1.ComponentStatus
}

func apiComponent(role profile.Role, spec heatv1.HeatAPISpec, status *heatv1.ComponentStatus) component {
	daemon := workload.Daemon{Pods: workload.Pods{Spec: spec.ComponentSpec}, Role: role, TLS: spec.TLS}
	return component{daemon: daemon, public: spec.PublicService, status: status}
}

func engineComponent(e *heatv1.HeatEngine) component {
	daemon := workload.Daemon{Pods: workload.Pods{Spec: e.Spec.ComponentSpec}, Role: profile.Engine, BrokerPorts: e.Spec.BrokerPorts}
	return component{daemon: daemon, status: &e.Status}
}

// componentReconciler runs the pods of any of the three kinds.
type componentReconciler[T driver.Object] struct {
	store    store
	view     func(T) component
	interval time.Duration
}

func (r *componentReconciler[T]) Reconcile(ctx context.Context, obj T) error {
	c := r.view(obj)
	c.daemon.Owner = obj.GetName()
	var err error
	if c.daemon.Profile, err = profile.For(c.daemon.Spec.Distribution); err != nil {
		return outcome.Stall(meta.ReasonSpecInvalid, "%w", err)
	}

	if c.daemon.Role.IsAPI() {
		if err := r.expose(ctx, obj, c.daemon, internalSuffix, heatv1.PublicService{}); err != nil {
			return err
		}
		if err := r.expose(ctx, obj, c.daemon, publicSuffix, c.public); err != nil {
			return err
		}
	}
	budget := &policyv1.PodDisruptionBudget{}
	if err := r.store.apply(ctx, obj, obj.GetName(), budget, func() { budget.Spec = c.daemon.DisruptionBudget() }); err != nil {
		return err
	}
	deployment := &appsv1.Deployment{}
	if err := r.store.apply(ctx, obj, obj.GetName(), deployment, func() { setDeployment(deployment, c.daemon) }); err != nil {
		return err
	}
	c.status.ReadyCount = deployment.Status.ReadyReplicas
	return r.judge(ctx, deployment)
}

// setDeployment keeps the mark of `kubectl rollout restart`, whose loss would replace the pods again.
func setDeployment(deployment *appsv1.Deployment, daemon workload.Daemon) {
	restarted, ok := deployment.Spec.Template.Annotations[restartedAnnotation]
	setSpec(&deployment.ObjectMeta, &deployment.Spec, daemon.Deployment())
	if ok {
		deployment.Spec.Template.Annotations[restartedAnnotation] = restarted
	}
}

func (r *componentReconciler[T]) expose(ctx context.Context, obj T, daemon workload.Daemon, suffix string, want heatv1.PublicService) error {
	service := &corev1.Service{}
	return r.store.apply(ctx, obj, workload.Name(obj.GetName(), suffix), service, func() {
		daemon.Expose(&service.Spec, want.Type)
		copyAnnotations(&service.ObjectMeta, want.Annotations)
	})
}

// copyAnnotations leaves alone those that a load balancer's controller added.
func copyAnnotations(obj *metav1.ObjectMeta, want map[string]string) {
	for key := range strings.SplitSeq(obj.Annotations[copiedAnnotation], ",") {
		delete(obj.Annotations, key)
	}
	delete(obj.Annotations, copiedAnnotation)
	if len(want) > 0 {
		metav1.SetMetaDataAnnotation(obj, copiedAnnotation, strings.Join(slices.Sorted(maps.Keys(want)), ","))
		maps.Copy(obj.Annotations, want)
	}
}

func (r *componentReconciler[T]) judge(ctx context.Context, deployment *appsv1.Deployment) error {
	unfinished := workload.Unfinished(deployment)
	if unfinished == "" {
		return outcome.Done(meta.ReasonSucceeded, "Every pod of Deployment %q is current and available", deployment.Name)
	}
	pods, err := r.store.pods(ctx, deployment.Namespace, deployment.Spec.Selector)
	if err != nil {
		return err
	}
	// Pods are not watched, hence the timers.
	trouble := workload.Trouble(pods)
	if stuck := workload.Stuck(deployment); stuck != "" {
		return outcome.Stall(heatv1.ReasonRolloutFailed, "Deployment %q makes no progress, see its pods' logs and events: %s",
			deployment.Name, cmp.Or(trouble, stuck)).After(r.interval)
	}
	return outcome.Wait(heatv1.ReasonRollingOut, "Deployment %q: %s",
		deployment.Name, strings.TrimSuffix(unfinished+"; "+trouble, "; ")).After(r.interval)
}
