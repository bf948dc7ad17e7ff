package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

func (a *app) failoverCommand() *cobra.Command {
	var flags requestFlags
	var spec hypervisorv1.FailoverSpec
	var consent hypervisorv1.FailoverConsent
	cmd := &cobra.Command{
		Use:   "failover HOST",
		Short: "Fence a dead host and rebuild its servers elsewhere",
		Long: "Create a Failover and follow it. If the host already has one, follow that; --allow-data-loss,\n" +
			"--allow-erase, --cleaned-up, --force and --recover are then added to it.",
		Example:           "  kubectl rackyard failover c3\n  kubectl rackyard failover c3 --recover   # once it is repaired",
		Args:              arguments("HOST"),
		ValidArgsFunction: completeNames[hypervisorv1.Hypervisor](a),
		RunE: a.run(func(ctx context.Context, args []string) error {
			hv, err := a.hypervisor(ctx, args[0])
			if err != nil {
				return err
			}
			spec.Consent = addConsent(nil, &consent)
			existing, err := a.openFailover(ctx, hv)
			switch {
			case err != nil:
				return err
			case spec.Recover && existing == nil && hv.Status.State != hypervisorv1.HostForcedDown:
				return fail(exitBadInput, "%s has no Failover to recover from, and is not forced down", hv.Name)
			case spec.Consent != nil && existing == nil && !spec.Recover:
				return fail(exitBadInput, "%s has no Failover that waits for --allow-erase or --cleaned-up", hv.Name)
			case existing != nil && !flags.export:
				return a.amendFailover(ctx, flags, hv, existing, spec)
			}
			spec.Hypervisor, spec.StartBefore = hv.Name, flags.startBefore()
			failover := &hypervisorv1.Failover{ObjectMeta: metaFor(hv, uniqueName("failover", hv.Name)), Spec: spec}
			return a.request(ctx, flags, failover, failoverQuestion(hv, spec))
		}),
	}
	flags.register(cmd, 10*time.Minute)
	cmd.Flags().StringVar(&spec.Reason, "reason", "", "why the host is taken for dead; Nova shows it")
	cmd.Flags().BoolVar(&spec.AllowDataLoss, "allow-data-loss", false, "also rebuild, from their images, the servers whose disks are on the host")
	cmd.Flags().StringSliceVar(&consent.Erase, "allow-erase", nil, "UUIDs of servers whose evacuation never ended, and which the recovered host may erase")
	cmd.Flags().StringSliceVar(&consent.CleanedUp, "cleaned-up", nil, "UUIDs of servers whose move was cut short, and for which you have done what the Failover asks")
	cmd.Flags().BoolVar(&spec.Force, "force", false, "fence the host even though Nova hears from it, or from no host at all")
	cmd.Flags().BoolVar(&spec.Recover, "recover", false, "bring the repaired host back into service")
	cmd.MarkFlagsMutuallyExclusive("recover", "export")
	return cmd
}

func failoverQuestion(hv *hypervisorv1.Hypervisor, spec hypervisorv1.FailoverSpec) string {
	question := fmt.Sprintf("Cut the power of %s (Nova says %s) and evacuate its %s?", hv.Name, hv.Status.State, serversOn(hv))
	if spec.Recover {
		question = fmt.Sprintf("Power %s on and return it to service?", hv.Name)
	} else if spec.AllowDataLoss {
		question = "Data on the host's local disks will be lost. " + question
	}
	if spec.Consent != nil && len(spec.Consent.CleanedUp) > 0 {
		question = fmt.Sprintf("A copy of %s that is left on another host can corrupt its volumes. %s", strings.Join(spec.Consent.CleanedUp, ", "), question)
	}
	if spec.Consent != nil && len(spec.Consent.Erase) > 0 {
		question = fmt.Sprintf("The host will erase %s and its local disks when it starts. %s", strings.Join(spec.Consent.Erase, ", "), question)
	}
	return question
}

// addConsent returns given itself if asked adds nothing to it.
func addConsent(given, asked *hypervisorv1.FailoverConsent) *hypervisorv1.FailoverConsent {
	if asked == nil {
		return given
	}
	all, grew := cmp.Or(given.DeepCopy(), &hypervisorv1.FailoverConsent{}), false
	add := func(list, ids []string) []string {
		for _, id := range ids {
			if !slices.Contains(list, id) {
				list, grew = append(list, id), true
			}
		}
		return list
	}
	if all.Erase, all.CleanedUp = add(all.Erase, asked.Erase), add(all.CleanedUp, asked.CleanedUp); !grew {
		return given
	}
	return all
}

// openFailover returns the Failover that holds the host or is about to, or nil.
func (a *app) openFailover(ctx context.Context, hv *hypervisorv1.Hypervisor) (*hypervisorv1.Failover, error) {
	all, err := list[hypervisorv1.Failover](ctx, a)
	holder := first(all, func(f *hypervisorv1.Failover) bool {
		return hv.Status.HeldBy == hypervisorv1.Holder{Kind: hypervisorv1.HolderFailover, Name: f.Name}.String() &&
			f.Status.Phase != hypervisorv1.FailoverRecovered
	})
	if holder != nil {
		return holder, err
	}
	return first(all, func(f *hypervisorv1.Failover) bool {
		ended := f.Status.Phase == hypervisorv1.FailoverFailed || f.Status.Phase == hypervisorv1.FailoverRecovered
		return !ended && f.Spec.Hypervisor == hv.Name
	}), err
}

func (a *app) amendFailover(ctx context.Context, flags requestFlags, hv *hypervisorv1.Hypervisor, failover *hypervisorv1.Failover, asked hypervisorv1.FailoverSpec) error {
	a.found(failover, failover.Spec.Reason, asked.Reason)
	spec := failover.Spec
	spec.AllowDataLoss = spec.AllowDataLoss || asked.AllowDataLoss
	spec.Force = spec.Force || asked.Force
	spec.Recover = spec.Recover || asked.Recover
	spec.Consent = addConsent(spec.Consent, asked.Consent)
	if spec.Force && spec.StartBefore == nil {
		spec.StartBefore = flags.startBefore()
	}
	if spec != failover.Spec {
		if err := a.confirm(ctx, flags.yes, failoverQuestion(hv, spec)); err != nil {
			return err
		}
		if err := a.patch(ctx, failover, func() { failover.Spec = spec }); err != nil {
			return err
		}
	}
	return a.follow(ctx, flags.followFlags, failover)
}
