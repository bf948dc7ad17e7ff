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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

func (a *app) rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Patch and reboot a set of hosts without tenant downtime",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.rolloutStartCommand(), a.rolloutStatusCommand(), a.rolloutPauseCommand(), a.rolloutResumeCommand())
	return cmd
}

type rolloutFlags struct {
	requestFlags

	moves                           moveFlags
	spec                            hypervisorv1.HypervisorRolloutSpec
	fleet, selector, maxUnavailable string
}

func (a *app) rolloutStartCommand() *cobra.Command {
	var f rolloutFlags
	cmd := &cobra.Command{
		Use:   "start [NAME]",
		Short: "Create a HypervisorRollout and follow it",
		Long: "Create a HypervisorRollout and follow it.\nFor maintenance windows and limits per zone or rack, edit what --export prints,\n" +
			"with a --start-within that reaches past the first window.",
		Example: "  kubectl rackyard rollout start --service update --reboot --dry-run\n" +
			"  kubectl rackyard rollout start kernel -l rack=r1 --service update --reboot --max-unavailable 2",
		Args: cobra.MaximumNArgs(1),
		RunE: a.run(func(ctx context.Context, args []string) error {
			rollout, hosts, err := a.newRollout(ctx, strings.Join(args, ""), f)
			if err != nil {
				return err
			}
			if rollout.Spec.DryRun {
				return a.rehearse(ctx, f.requestFlags, rollout)
			}
			steps := []string{"Drain"}
			if len(rollout.Spec.Services) > 0 {
				steps = append(steps, "patch")
			}
			if rollout.Spec.Reboot {
				steps = append(steps, "reboot")
			}
			question := fmt.Sprintf("%s and return %s, %s at a time?", strings.Join(steps, ", "), count(hosts, "host"), rollout.Spec.MaxUnavailable)
			return a.request(ctx, f.requestFlags, rollout, consequences(rollout.Spec.AllowDowntime, rollout.Spec.ForceComplete)+question)
		}),
	}
	f.register(cmd, 24*time.Hour)
	flags := cmd.Flags()
	flags.StringVar(&f.fleet, "fleet", "", "the Fleet (default: the only one)")
	flags.StringVarP(&f.selector, "selector", "l", "", "only the Hypervisors with these labels (default: all)")
	flags.StringSliceVar(&f.spec.Services, "service", nil, "data plane services to run on each drained host")
	flags.BoolVar(&f.spec.Reboot, "reboot", false, "reboot each drained host through its BMC")
	flags.StringVar(&f.maxUnavailable, "max-unavailable", "1", "hosts out of service at once: a number or a percentage")
	flags.Int32Var(&f.spec.MaxFailures, "max-failures", 0, "hosts that may fail before the rollout halts")
	f.spec.Canary = flags.Int32("canary", 1, "hosts that must succeed before any other is touched")
	f.spec.ReserveHosts = flags.Int32("reserve-hosts", 1, "further host failures for which capacity is kept")
	f.moves.register(cmd)
	flags.BoolVar(&f.spec.DryRun, "dry-run", false, "show the order, the moves and the blockers, and change nothing")
	return cmd
}

// newRollout also returns how many hosts the rollout selects now.
func (a *app) newRollout(ctx context.Context, name string, f rolloutFlags) (*hypervisorv1.HypervisorRollout, int, error) {
	if len(f.spec.Services) == 0 && !f.spec.Reboot {
		return nil, 0, fail(exitBadInput, "nothing to do: give --service, --reboot, or both")
	}
	if err := f.moves.check(); err != nil {
		return nil, 0, err
	}
	selector, matcher, err := parseSelector(f.selector)
	if err != nil {
		return nil, 0, fail(exitBadInput, "--selector: %w", err)
	}
	fleet, err := oneOf[hypervisorv1.Fleet](ctx, a, "Fleet", f.fleet)
	if err != nil {
		return nil, 0, err
	}
	hosts, err := list[hypervisorv1.Hypervisor](ctx, a)
	if err != nil {
		return nil, 0, err
	}
	hosts = slices.DeleteFunc(hosts, func(hv *hypervisorv1.Hypervisor) bool {
		return hv.Spec.FleetRef.Name != fleet.Name || !matcher.Matches(labels.Set(hv.Labels))
	})
	if len(hosts) == 0 {
		return nil, 0, fail(exitBadInput, "Fleet %q has no Hypervisor that matches %q", fleet.Name, f.selector)
	}

	spec := f.spec
	spec.FleetRef.Name, spec.Selector, spec.Services = fleet.Name, *selector, trimmed(spec.Services)
	spec.MaxUnavailable, spec.StartBefore = new(intstr.Parse(strings.TrimSpace(f.maxUnavailable))), f.startBefore()
	spec.AllowDowntime, spec.ForceComplete, spec.StallTimeout = f.moves.settings()
	name = cmp.Or(strings.ToLower(name), uniqueName("rollout"))
	return &hypervisorv1.HypervisorRollout{ObjectMeta: metaFor(fleet, name), Spec: spec}, len(hosts), nil
}

// parseSelector reads kubectl's syntax, whose != a LabelSelector spells NotIn.
func parseSelector(text string) (*metav1.LabelSelector, labels.Selector, error) {
	matcher, err := labels.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	requirements, _ := matcher.Requirements()
	terms := make([]string, len(requirements))
	for i, r := range requirements {
		if terms[i] = r.String(); r.Operator() == "!=" {
			terms[i] = fmt.Sprintf("%s notin (%s)", r.Key(), r.ValuesUnsorted()[0])
		}
	}
	selector, err := metav1.ParseToLabelSelector(strings.Join(terms, ","))
	return selector, matcher, err
}

// onRollout makes a command that acts on the named rollout, or the only one.
func (a *app) onRollout(use, short string, body func(context.Context, *hypervisorv1.HypervisorRollout) error) *cobra.Command {
	return &cobra.Command{
		Use:               use + " [NAME]",
		Short:             short,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeNames[hypervisorv1.HypervisorRollout](a),
		RunE: a.run(func(ctx context.Context, args []string) error {
			rollout, err := oneOf[hypervisorv1.HypervisorRollout](ctx, a, "HypervisorRollout", strings.Join(args, ""))
			if err != nil {
				return err
			}
			return body(ctx, rollout)
		}),
	}
}

func (a *app) rolloutStatusCommand() *cobra.Command {
	var flags followFlags
	cmd := a.onRollout("status", "Follow a rollout; with --wait=false, show where it stands",
		func(ctx context.Context, rollout *hypervisorv1.HypervisorRollout) error {
			return a.follow(ctx, flags, rollout)
		})
	flags.register(cmd, 0)
	return cmd
}

func (a *app) rolloutPauseCommand() *cobra.Command {
	return a.onRollout("pause", "Let the hosts under way finish, and start no other",
		func(ctx context.Context, rollout *hypervisorv1.HypervisorRollout) error {
			return a.edit(ctx, rollout, "paused; the hosts under way will finish", func() { rollout.Spec.Paused = true })
		})
}

func (a *app) rolloutResumeCommand() *cobra.Command {
	var retry bool
	cmd := a.onRollout("resume", "Go on with a paused rollout",
		func(ctx context.Context, rollout *hypervisorv1.HypervisorRollout) error {
			if rollout.Status.Phase == hypervisorv1.RolloutHalted && !retry {
				return fail(exitProblem, "%s has halted: %s\nMend the cause, then add --retry", a.ref(rollout), assess(rollout).Message)
			}
			return a.edit(ctx, rollout, "resumed", func() {
				if rollout.Spec.Paused = false; retry {
					requestRetry(rollout)
				}
			})
		})
	cmd.Flags().BoolVar(&retry, "retry", false, "also try the failed and blocked hosts again")
	return cmd
}

func (a *app) edit(ctx context.Context, obj client.Object, outcome string, mutate func()) error {
	if err := a.patch(ctx, obj, mutate); err != nil {
		return err
	}
	return show(a, a.typed(obj), func() { fmt.Fprintln(a.Out, a.ref(obj), outcome) })
}
