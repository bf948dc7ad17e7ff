package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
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
			question := fmt.Sprintf("Run Ansible on %s?", strings.Join(namesOf(targets), ", "))
			if spec.DryRun {
				question = ""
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
