package plugin

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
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
	for _, s := range stepsFor(obj) {
		text.WriteString("\n  " + a.spell(s, obj.GetNamespace()))
	}
	return text.String()
}

// spell writes a step out, aimed at the same cluster and namespace as the command that is running.
func (a *app) spell(s step, namespace string) string {
	args := withFlags(s.args, flagValue{"--kubeconfig", ptr.Deref(a.kube.KubeConfig, "")}, flagValue{"--context", ptr.Deref(a.kube.Context, "")})
	if ptr.Deref(a.kube.Namespace, "") != "" || a.namespace == "" {
		args = append(args, "-n", namespace)
	}
	return "To " + s.purpose + ": kubectl rackyard " + shellWords(args)
}

type flagValue struct{ flag, value string }

// withFlags adds the flags that have a value.
func withFlags(args []string, flags ...flagValue) []string {
	for _, f := range flags {
		if f.value != "" {
			args = append(slices.Clip(args), f.flag, f.value)
		}
	}
	return args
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
		return withChoices(failoverSteps(obj), obj.Spec)
	case *hypervisorv1.HypervisorRollout:
		return rolloutSteps(obj)
	case *dataplanev1.OpenStackDataPlaneDeployment:
		return deploymentSteps(obj)
	case *dataplanev1.OpenStackDataPlaneNode:
		return nodeSteps(obj, nil)
	case *hypervisorv1.Hypervisor:
		return hypervisorSteps(obj)
	default:
		return nil
	}
}

func hypervisorSteps(hv *hypervisorv1.Hypervisor) []step {
	switch {
	case hv.Status.State == hypervisorv1.HostForcedDown && hv.Status.HeldBy == "":
		return []step{to("bring the repaired host back", "failover", hv.Name, "--recover")}
	case needsFailover(hv):
		return []step{to("see what a failover would do", "failover", hv.Name, "--dry-run")}
	default:
		return nil
	}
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
	if reason == hypervisorv1.ReasonHostUp && f.Status.HostPower == string(baremetalv1.PowerStateOff) {
		return []step{to("fail it over as soon as Nova misses it", "failover", host)}
	} else if reason == hypervisorv1.ReasonHostUp {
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

// withChoices repeats a plan's exclusions and consent in its steps, since the plan is deleted. A real Failover keeps them.
func withChoices(steps []step, spec hypervisorv1.FailoverSpec) []step {
	exclude, consent := ptr.Deref(spec.Exclude, hypervisorv1.ServerSelector{}), ptr.Deref(spec.Consent, hypervisorv1.FailoverConsent{})
	choices := withFlags(nil,
		flagValue{"--exclude-project", commaList(exclude.Projects)}, flagValue{"--exclude-metadata", labels.Set(exclude.Metadata).String()},
		flagValue{"--allow-data-loss-for", commaList(consent.DataLoss)}, flagValue{"--allow-data-loss-project", commaList(consent.DataLossProjects)},
		flagValue{"--cleaned-up", commaList(consent.CleanedUp)})
	if spec.AllowDataLoss {
		choices = append(choices, "--allow-data-loss")
	}
	for i := range steps {
		if spec.DryRun && steps[i].args[0] == "failover" {
			steps[i].args = slices.Concat(steps[i].args, choices)
		}
	}
	return steps
}

func commaList[S ~string](items []S) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ",")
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
	args := withFlags(append([]string{"deploy"}, left...),
		flagValue{"--service", commaList(d.Spec.ServicesOverride)}, flagValue{"--tags", d.Spec.AnsibleTags}, flagValue{"--skip-tags", d.Spec.AnsibleSkipTags})
	if d.Spec.Scope == dataplanev1.ScopeOutdated {
		args = append(args, "--outdated")
	}
	return []step{to("run it on the hosts that are left", args...)}
}

// nodeSteps takes the node's Hypervisor, or nil.
func nodeSteps(node *dataplanev1.OpenStackDataPlaneNode, hv *hypervisorv1.Hypervisor) []step {
	switch failure := node.Status.Failure; {
	case !node.Status.IsStalled(node.Generation) || node.Status.State == dataplanev1.NodeBlocked:
		return nil
	case failure != nil && failure.Service != "" && hv != nil && ptr.Deref(hv.Status.Servers, 0) > 0:
		return []step{to("drain the host and run it again", "rollout", "start", "--host", hv.Name, "--service", failure.Service)}
	case failure != nil && failure.Service != "":
		return []step{to("run it again", "deploy", node.Name, "--service", failure.Service)}
	default:
		return []step{to("bring it up to date", "deploy", node.Name, "--outdated")}
	}
}
