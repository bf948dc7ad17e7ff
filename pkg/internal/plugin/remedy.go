package plugin

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
)

// A step is a command that takes an object further. The operators' messages name fields, which suits manifests.
type step struct {
	purpose string
	args    []string
}

func to(purpose string, args ...string) step { return step{purpose, args} }

// nextSteps returns lines to append to an object's message, each with a command to paste.
func (a *app) nextSteps(obj driver.Object) string {
	var text strings.Builder
	for _, command := range a.commandsFor(obj) {
		text.WriteString("\n  " + command)
	}
	return text.String()
}

func (a *app) commandsFor(obj driver.Object) (commands []string) {
	for _, s := range stepsFor(obj) {
		args := s.args
		if name := ptr.Deref(a.kube.Context, ""); name != "" {
			args = append(args, "--context", name)
		}
		if ptr.Deref(a.kube.Namespace, "") != "" || a.namespace == "" {
			args = append(args, "-n", obj.GetNamespace())
		}
		commands = append(commands, "To "+s.purpose+": kubectl rackyard "+shellWords(args))
	}
	return commands
}

var plainWord = regexp.MustCompile(`^[\w.,:/@=-]+$`)

func shellWords(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = oneLine(arg); !plainWord.MatchString(words[i]) {
			words[i] = "'" + strings.ReplaceAll(words[i], "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func stepsFor(obj driver.Object) []step {
	switch obj := obj.(type) {
	case *hypervisorv1.Eviction:
		return evictionSteps(obj)
	case *hypervisorv1.Failover:
		return failoverSteps(obj)
	case *hypervisorv1.HypervisorRollout:
		return rolloutSteps(obj)
	case *dataplanev1.OpenStackDataPlaneDeployment:
		return deploymentSteps(obj)
	case *dataplanev1.OpenStackDataPlaneNode:
		return nodeSteps(obj)
	}
	if needsFailover(obj) {
		return []step{to("see what a failover would do", "failover", obj.GetName(), "--dry-run")}
	}
	return nil
}

func evictionSteps(e *hypervisorv1.Eviction) (steps []step) {
	host := e.Spec.Hypervisor
	has := func(reason string) bool {
		return slices.ContainsFunc(e.Status.Servers, func(s hypervisorv1.ServerMove) bool { return s.Outcome.Stuck() && s.Reason == reason })
	}
	switch {
	case assess(e).Reason == hypervisorv1.ReasonHostDown:
		return []step{to("see what a failover would do", "failover", host, "--dry-run")}
	case e.Name != drainName(host) && !e.Spec.DryRun:
		return nil // drain would make another.
	case e.Status.Phase == hypervisorv1.EvictionFailed:
		return []step{to("end this drain", "undrain", host)}
	case e.Status.Phase == hypervisorv1.EvictionBlocked:
		steps = append(steps, to("try again", "drain", host))
	}
	if has(hypervisorv1.ReasonMigrationStalled) && !e.Spec.ForceComplete {
		steps = append(steps, to("pause the slow servers until they have moved", "drain", host, "--force-complete"))
	}
	if (has(hypervisorv1.ReasonNeedsDowntime) || has(hypervisorv1.ReasonMigrationStalled)) && !e.Spec.AllowDowntime {
		steps = append(steps, to("restart the servers that cannot move live", "drain", host, "--allow-downtime"))
	}
	return steps
}

func failoverSteps(f *hypervisorv1.Failover) (steps []step) {
	host, reason := f.Spec.Hypervisor, assess(f).Reason
	if reason == hypervisorv1.ReasonHostUp {
		return []step{to("empty a host that lives", "drain", host)}
	}
	for _, consent := range []struct{ reason, purpose, flag string }{
		{hypervisorv1.ReasonNeedsDataLoss, "rebuild those with local disks from their images", "--allow-data-loss-for"},
		{hypervisorv1.ReasonMayRunElsewhere, "go on once no copy of them runs elsewhere", "--cleaned-up"},
		{hypervisorv1.ReasonWouldBeErased, "let the host erase them", "--allow-erase"},
	} {
		var ids []string
		for _, s := range f.Status.Servers {
			if s.Outcome.Stuck() && s.Reason == consent.reason {
				ids = append(ids, s.ID)
			}
		}
		if len(ids) > 0 {
			steps = append(steps, to(consent.purpose, "failover", host, consent.flag, strings.Join(ids, ",")))
		}
	}
	switch phase := f.Status.Phase; {
	case reason == hypervisorv1.ReasonNothingToRecover:
		return append(steps, to("cut the power all the same", "failover", host, "--force"))
	case f.Spec.Recover:
	case phase == hypervisorv1.FailoverBlocked:
		return append(steps, to("try again", "failover", host), to("bring the repaired host back", "failover", host, "--recover"))
	case phase == hypervisorv1.FailoverSucceeded:
		return append(steps, to("bring the repaired host back", "failover", host, "--recover"))
	}
	return steps
}

func rolloutSteps(rollout *hypervisorv1.HypervisorRollout) []step {
	switch rollout.Status.Phase {
	case hypervisorv1.RolloutHalted:
		return []step{to("try the failed hosts again", "rollout", "resume", rollout.Name, "--retry")}
	case hypervisorv1.RolloutPaused:
		return []step{to("go on", "rollout", "resume", rollout.Name)}
	default:
		return nil
	}
}

// deploymentSteps covers the runs that the deploy command can repeat.
func deploymentSteps(d *dataplanev1.OpenStackDataPlaneDeployment) []step {
	var left []string
	for _, host := range d.Status.Hosts {
		if host.Phase == dataplanev1.HostFailed || host.Phase == dataplanev1.HostSkipped {
			left = append(left, host.Node)
		}
	}
	if d.Status.Phase != dataplanev1.DeploymentFailed || len(left) == 0 || d.Spec.DryRun || d.Spec.AnsibleExtraVars != nil {
		return nil
	}
	args := append([]string{"deploy"}, left...)
	for _, flag := range [][2]string{{"--service", strings.Join(d.Spec.ServicesOverride, ",")}, {"--tags", d.Spec.AnsibleTags}, {"--skip-tags", d.Spec.AnsibleSkipTags}} {
		if flag[1] != "" {
			args = append(args, flag[:]...)
		}
	}
	if d.Spec.Scope == dataplanev1.ScopeOutdated {
		args = append(args, "--outdated")
	}
	return []step{to("run it on the hosts that are left", args...)}
}

func nodeSteps(node *dataplanev1.OpenStackDataPlaneNode) []step {
	switch failure := node.Status.Failure; {
	case !node.Status.IsStalled(node.Generation) || node.Status.State == dataplanev1.NodeBlocked:
		return nil
	case failure != nil && failure.Service != "":
		return []step{to("run it again", "deploy", node.Name, "--service", failure.Service)}
	default:
		return []step{to("bring it up to date", "deploy", node.Name, "--outdated")}
	}
}
