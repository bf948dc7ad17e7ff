package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/pkg/names"
)

func (a *app) drainCommand() *cobra.Command {
	var flags requestFlags
	var moves moveFlags
	var spec hypervisorv1.EvictionSpec
	cmd := &cobra.Command{
		Use:   "drain HOST",
		Short: "Move every server off a host, and keep it out of service",
		Long: "Create an Eviction and follow it. Exit code 0 means that the host is disabled and proven empty.\n" +
			"Run it again to follow the same drain, or to add --allow-downtime, --force-complete or --stall-timeout.",
		Example:           "  kubectl rackyard drain c1 --dry-run\n  kubectl rackyard drain c1 --reason 'replace a DIMM'",
		Args:              arguments("HOST"),
		ValidArgsFunction: completeNames[hypervisorv1.Hypervisor](a),
		RunE: a.run(func(ctx context.Context, args []string) error {
			if err := moves.check(); err != nil {
				return err
			}
			hv, err := a.hypervisor(ctx, args[0])
			if err != nil {
				return err
			}
			spec.Hypervisor, spec.Reason, spec.StartBefore = hv.Name, oneLine(spec.Reason), flags.startBefore()
			spec.AllowDowntime, spec.ForceComplete, spec.StallTimeout = moves.settings()
			eviction := &hypervisorv1.Eviction{ObjectMeta: metaFor(hv, drainName(hv.Name)), Spec: spec}
			if spec.DryRun {
				eviction.Name = uniqueName("plan", hv.Name)
				return a.dryRun(ctx, flags, eviction)
			}
			return a.drain(ctx, flags, hv, eviction)
		}),
	}
	flags.register(cmd, time.Hour)
	cmd.Flags().BoolVar(&spec.DryRun, "dry-run", false, "show the plan and its blockers, and move nothing")
	moves.register(cmd)
	cmd.Flags().StringVar(&spec.Reason, "reason", "", "why the host is drained; Nova shows it")
	return cmd
}

func (a *app) drain(ctx context.Context, flags requestFlags, hv *hypervisorv1.Hypervisor, eviction *hypervisorv1.Eviction) error {
	spec := eviction.Spec
	question := consequences(spec.AllowDowntime, spec.ForceComplete) + fmt.Sprintf("Disable %s and move its %s?", hv.Name, serversOn(hv))
	existing := &hypervisorv1.Eviction{}
	err := a.client.Get(ctx, client.ObjectKeyFromObject(eviction), existing)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return err
	case err != nil || flags.export:
		return a.request(ctx, flags, eviction, question)
	case existing.Spec.Hypervisor != hv.Name:
		return fail(exitBadInput, "%s exists, but drains %q", a.ref(existing), existing.Spec.Hypervisor)
	case existing.Spec.DryRun:
		return fail(exitBadInput, "%s exists, but is a dry run: delete it first", a.ref(existing))
	case existing.DeletionTimestamp != nil:
		return fail(exitProblem, "%s is being deleted: try again once it is gone", a.ref(existing))
	}

	a.found(existing, existing.Spec.Reason, eviction.Spec.Reason)
	if (spec.AllowDowntime && !existing.Spec.AllowDowntime) || (spec.ForceComplete && !existing.Spec.ForceComplete) {
		if err := a.confirm(ctx, flags.yes, question); err != nil {
			return err
		}
	}
	err = a.patch(ctx, existing, func() {
		existing.Spec.AllowDowntime = existing.Spec.AllowDowntime || spec.AllowDowntime
		existing.Spec.ForceComplete = existing.Spec.ForceComplete || spec.ForceComplete
		existing.Spec.StallTimeout = cmp.Or(spec.StallTimeout, existing.Spec.StallTimeout)
		requestRetry(existing) // An answer from before this command proves nothing about the host now.
	})
	if err != nil {
		return err
	}
	return a.follow(ctx, flags.followFlags, existing)
}

func (a *app) evictionsOf(ctx context.Context, hv *hypervisorv1.Hypervisor) ([]*hypervisorv1.Eviction, error) {
	all, err := list[hypervisorv1.Eviction](ctx, a)
	return slices.DeleteFunc(all, func(e *hypervisorv1.Eviction) bool {
		resolved := e.Status.HypervisorID != "" && e.Status.HypervisorID == hv.Status.HypervisorID
		return e.Spec.DryRun || (!resolved && e.Spec.Hypervisor != hv.Name)
	}), err
}

func drainName(hypervisor string) string { return names.Subdomain("drain", hypervisor) }

func serversOn(hv *hypervisorv1.Hypervisor) string {
	if hv.Status.Servers == nil {
		return "servers"
	}
	return count(int(*hv.Status.Servers), "server")
}

// uniqueName is generateName for manifests, which kubectl apply refuses to generate.
func uniqueName(parts ...string) string {
	return names.Subdomain(strings.ToLower(strings.Join(parts, "-")), rand.String(5))
}

func isControlled(obj metav1.Object) bool { return metav1.GetControllerOf(obj) != nil }
