package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

func (a *app) deployCommand() *cobra.Command {
	var flags requestFlags
	var spec dataplanev1.OpenStackDataPlaneDeploymentSpec
	var outdated bool
	cmd := &cobra.Command{
		Use:               "deploy [NODE...]",
		Short:             "Run data plane services on hosts, a canary first",
		Example:           "  kubectl rackyard deploy --role compute --outdated\n  kubectl rackyard deploy c1 c2 --service update --dry-run",
		ValidArgsFunction: completeNames[dataplanev1.OpenStackDataPlaneNode](a),
		RunE: a.run(func(ctx context.Context, args []string) error {
			nodes, err := resolveAll[dataplanev1.OpenStackDataPlaneNode](ctx, a, "OpenStackDataPlaneNode", args, dataPlaneAliases)
			if err != nil {
				return err
			}
			roles, err := resolveAll[dataplanev1.OpenStackDataPlaneRole](ctx, a, "OpenStackDataPlaneRole", trimmed(spec.Roles), noAliases)
			if err != nil {
				return err
			}
			targets := slices.Concat(nodes, roles)
			if len(targets) == 0 {
				return fail(exitBadInput, "name at least one NODE or --role")
			}
			spec.Nodes, spec.Roles, spec.ServicesOverride = namesOf(nodes), namesOf(roles), trimmed(spec.ServicesOverride)
			spec.StartBefore = flags.startBefore()
			if outdated {
				spec.Scope = dataplanev1.ScopeOutdated
			}
			if err := a.requireServices(ctx, flags, spec.ServicesOverride); err != nil {
				return err
			}
			question, err := a.deployQuestion(ctx, spec)
			if err != nil {
				return err
			}
			deployment := &dataplanev1.OpenStackDataPlaneDeployment{
				ObjectMeta: metaFor(targets[0], uniqueName("deploy", targets[0].GetName())), Spec: spec,
			}
			return a.request(ctx, flags, deployment, question)
		}),
	}
	flags.register(cmd, time.Hour)
	cmd.Flags().StringSliceVar(&spec.Roles, "role", nil, "deploy every node of these roles")
	cmd.Flags().StringSliceVar(&spec.ServicesOverride, "service", nil, "run these services instead of each node's own")
	cmd.Flags().BoolVar(&outdated, "outdated", false, "run only what failed, is stale, has drifted or never ran")
	cmd.Flags().BoolVar(&spec.DryRun, "dry-run", false, "run Ansible in check mode, and report what would change")
	cmd.Flags().StringVar(&spec.AnsibleTags, "tags", "", "run only the tasks with these Ansible tags")
	cmd.Flags().StringVar(&spec.AnsibleSkipTags, "skip-tags", "", "skip the tasks with these Ansible tags")
	cmd.Flags().StringVar(&spec.AnsibleLimit, "limit", "", "run only on the hosts that match this Ansible pattern")
	return cmd
}

func (a *app) deployQuestion(ctx context.Context, spec dataplanev1.OpenStackDataPlaneDeploymentSpec) (string, error) {
	if spec.DryRun {
		return "", nil
	}
	what := cmp.Or(strings.Join(spec.ServicesOverride, ", "), "Ansible")
	question := fmt.Sprintf("Run %s on %s?", what, some(slices.Concat(spec.Nodes, spec.Roles)))

	nodes, err := list[dataplanev1.OpenStackDataPlaneNode](ctx, a)
	if err != nil {
		return "", err
	}
	hypervisors, err := listInstalled[hypervisorv1.Hypervisor](ctx, a)
	if apierrors.IsForbidden(err) {
		return "No host is drained first. " + question, nil
	}
	nodes = slices.DeleteFunc(nodes, func(node *dataplanev1.OpenStackDataPlaneNode) bool {
		return !slices.Contains(spec.Nodes, node.Name) && !slices.Contains(spec.Roles, node.Spec.Role)
	})
	targets := sets.New(namesOf(nodes)...)
	var occupied []string
	servers := 0
	for _, hv := range hypervisors {
		if !targets.Has(nameIn(hv.Spec.DataPlaneNodeRef)) {
			continue
		}
		if c := hv.Status.Condition(hypervisorv1.PatchableCondition); c != nil && c.Reason == hypervisorv1.ReasonOtherHost {
			return "", fail(exitProblem, "nothing was changed, because %s", c.Message)
		}
		if n := ptr.Deref(hv.Status.Servers, 0); n > 0 {
			occupied, servers = append(occupied, hv.Name), servers+int(n)
		}
	}
	if len(occupied) == 0 {
		return "No host is drained first. " + question, err
	}
	return fmt.Sprintf("No host is drained first, as a rollout would, and there are %s on %s. %s", count(servers, "server"), some(occupied), question), nil
}

// requireServices refuses a mistyped name. An exported manifest may be applied together with its services.
func (a *app) requireServices(ctx context.Context, flags requestFlags, names []string) error {
	if len(names) == 0 || flags.export {
		return nil
	}
	services, err := list[dataplanev1.OpenStackDataPlaneService](ctx, a)
	if apierrors.IsForbidden(err) {
		return nil // The operator checks them too.
	}
	for _, name := range names {
		if err == nil && named(services, name) == nil {
			return fail(exitBadInput, "no OpenStackDataPlaneService %q in namespace %q, which has: %s", name, a.namespace, cmp.Or(some(namesOf(services)), "none"))
		}
	}
	return err
}

// resolveAll finds the object that each typed name means.
func resolveAll[K any, P objectOf[K]](ctx context.Context, a *app, kind string, typed []string, aliases func(P) []string) ([]client.Object, error) {
	if len(typed) == 0 {
		return nil, nil
	}
	all, err := list[K, P](ctx, a)
	if err != nil {
		return nil, err
	}
	found := make([]client.Object, len(typed))
	for i, name := range typed {
		obj, err := pick(all, name, aliases)
		if err != nil {
			return nil, err
		}
		if obj == nil {
			return nil, fail(exitBadInput, "no %s %q in namespace %q", kind, name, a.namespace)
		}
		found[i] = obj
	}
	return found, nil
}
