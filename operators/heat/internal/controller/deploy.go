package controller

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/heat/internal/config"
	"github.com/rackyard/rackyard/operators/heat/internal/profile"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

func configName(component string) string { return workload.Name(component, "config") }

// countPods comes first, so that a Heat that is refused still shows what is serving.
func (in *installation) countPods(ctx context.Context) error {
	var api heatv1.HeatAPI
	var cfnAPI heatv1.HeatCfnAPI
	var engine heatv1.HeatEngine
	for role, child := range map[profile.Role]client.Object{profile.API: &api, profile.CfnAPI: &cfnAPI, profile.Engine: &engine} {
		key := client.ObjectKey{Namespace: in.heat.Namespace, Name: workload.Name(in.heat.Name, role.Name)}
		if err := in.cache.Get(ctx, key, child); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	status := &in.heat.Status
	status.HeatAPIReadyCount = api.Status.ReadyCount
	status.HeatCfnAPIReadyCount = cfnAPI.Status.ReadyCount
	status.HeatEngineReadyCount = engine.Status.ReadyCount
	return nil
}

func (in *installation) render(p part) (heatv1.ComponentSpec, map[string][]byte) {
	files := config.Render(in.config, p.config)
	return heatv1.ComponentSpec{
		Distribution: in.heat.Spec.Distribution,
		Workload:     p.workload,
		ConfigRef:    meta.LocalObjectReference{Name: configName(p.name)},
		ConfigHash:   workload.Hash(files),
	}, files
}

func (in *installation) pods(spec heatv1.ComponentSpec) workload.Pods {
	return workload.Pods{Owner: in.heat.Name, Profile: in.config.Profile, Spec: spec}
}

func (in *installation) deploy(ctx context.Context) error {
	engine, api, cfnAPI := &heatv1.HeatEngine{}, &heatv1.HeatAPI{}, &heatv1.HeatCfnAPI{}
	if err := in.deployPart(ctx, in.engine, engine, func(spec heatv1.ComponentSpec) {
		engine.Spec = heatv1.HeatEngineSpec{ComponentSpec: spec, BrokerPorts: in.config.Messaging.Ports()}
	}); err != nil {
		return err
	}
	if err := in.deployPart(ctx, in.api, api, func(spec heatv1.ComponentSpec) { api.Spec = apiSpec(spec, in.heat.Spec.HeatAPI) }); err != nil {
		return err
	}
	return in.deployPart(ctx, in.cfnAPI, cfnAPI, func(spec heatv1.ComponentSpec) { cfnAPI.Spec = apiSpec(spec, in.heat.Spec.HeatCfnAPI) })
}

func apiSpec(spec heatv1.ComponentSpec, template heatv1.APITemplate) heatv1.HeatAPISpec {
	return heatv1.HeatAPISpec{ComponentSpec: spec, TLS: template.CertificateRef != nil, PublicService: template.PublicService}
}

func (in *installation) deployPart(ctx context.Context, p part, child driver.Object, assign func(heatv1.ComponentSpec)) error {
	spec, files := in.render(p)
	if err := in.store.applySecret(ctx, in.heat, spec.ConfigRef.Name, files); err != nil {
		return err
	}
	in.children = append(in.children, child)
	// The API server's reply is decoded over the child, which must not share memory with the Heat.
	return in.store.apply(ctx, in.heat, p.name, child, func() { assign(*spec.DeepCopy()) })
}

func (in *installation) schedulePurges(ctx context.Context) error {
	spec := &in.heat.Spec
	if err := in.schedule(ctx, "db-purge", spec.DBPurge.Schedule, "purge_deleted", fmt.Sprint(spec.DBPurge.Age)); err != nil {
		return err
	}
	return in.schedule(ctx, "engine-purge", spec.EnginePurge.Schedule, "service", "clean")
}

func (in *installation) schedule(ctx context.Context, task, schedule string, args ...string) error {
	engine, _ := in.render(in.engine)
	cronJob := &batchv1.CronJob{}
	return in.store.apply(ctx, in.heat, workload.Name(in.heat.Name, task), cronJob, func() {
		suspended := cronJob.Spec.Suspend
		setSpec(&cronJob.ObjectMeta, &cronJob.Spec, in.pods(*engine.DeepCopy()).Scheduled(task, schedule, args...))
		cronJob.Spec.Suspend = suspended
	})
}

// awaitRollouts reports a component that is stuck before one that is only slow.
func (in *installation) awaitRollouts(context.Context) error {
	var waiting error
	for _, child := range in.children {
		status, generation := child.CommonStatus(), child.GetGeneration()
		ready, name := status.Condition(meta.ReadyCondition), fmt.Sprintf("%s %q", kindOf(child), child.GetName())
		switch {
		case status.IsStalled(generation):
			return outcome.Stall(ready.Reason, "%s: %s", name, ready.Message)
		case waiting != nil || status.IsReady(generation):
		case ready != nil && ready.ObservedGeneration == generation:
			waiting = outcome.Wait(heatv1.ReasonRollingOut, "%s: %s", name, ready.Message).After(in.CheckInterval)
		default:
			waiting = outcome.Wait(heatv1.ReasonRollingOut, "%s has yet to take up its spec", name).After(in.CheckInterval)
		}
	}
	if waiting == nil && (ptr.Deref(in.api.workload.Replicas, 1) == 0 || ptr.Deref(in.engine.workload.Replicas, 1) == 0) {
		return outcome.Stall(heatv1.ReasonScaledToZero, "Heat can't answer without an API and an engine: raise their replicas")
	}
	return waiting
}
