package plugin

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

// poweredServer refuses a name that could mean two machines.
func (a *app) poweredServer(ctx context.Context, typed string, action baremetalv1.Action) (server, error) {
	all, err := a.layers(ctx)
	if err != nil {
		return server{}, err
	}
	s, err := all.find(typed)
	direct, _ := pick(all.bareMetal, typed, noAliases)
	switch {
	case err != nil:
		return s, err
	case direct != nil && s.bareMetal != nil && direct != s.bareMetal:
		return s, fail(exitBadInput, "%q is the name of a BareMetalNode, and of a host that runs on BareMetalNode %q: write the PowerAction by hand",
			typed, s.bareMetal.Name)
	case direct != nil:
		s.bareMetal = direct
	case s.bareMetal == nil:
		return s, fail(exitBadInput, "no BareMetalNode for %q in namespace %q: see 'kubectl get baremetalnodes -A'", typed, a.namespace)
	}
	if !takesPower(action) {
		return s, nil // It may undo a mistake.
	}
	return all.identify(s)
}

func takesPower(action baremetalv1.Action) bool {
	return action != baremetalv1.ActionPowerOn && action != baremetalv1.ActionUnfence
}

// identify refuses a server whose BMC is another host's. It also finds the host of a BMC that nothing refers to.
func (l layers) identify(s server) (server, error) {
	reported, _ := pick(l.hypervisors, s.bareMetal.Status.HostName, hypervisorAliases)
	if s.hypervisor == nil {
		s.hypervisor = reported
		return s, nil
	}
	if c := s.hypervisor.Contradiction(); c != nil {
		return s, fail(exitProblem, "nothing was changed, because a link of hypervisor %s leads to another machine: %s", s.hypervisor.Name, c.Message)
	}
	if reported != nil && reported != s.hypervisor {
		return s, fail(exitProblem, "nothing was changed, because the BMC of %s says that it is hypervisor %s, with %s, and not %s: correct the BMC's address, or the name in the BMC",
			s.bareMetal.Name, reported.Name, serversOn(reported), s.hypervisor.Name)
	}
	return s, nil
}

// link returns the operator's current verdict on whether the BMC is the hypervisor's, or an empty one.
func (s server) link() metav1.Condition {
	if s.hypervisor != nil && nameIn(s.hypervisor.Spec.BareMetalNodeRef) == s.bareMetal.Name {
		if c := s.hypervisor.Status.Condition(hypervisorv1.FenceableCondition); c != nil && c.ObservedGeneration == s.hypervisor.Generation {
			return *c
		}
	}
	return metav1.Condition{}
}

func (s server) isProven() bool { return s.link().Status == metav1.ConditionTrue }

// claimFor returns the claim to act under, and refuses what the operator would. It supplies the claim of a hypervisor that is proven empty now.
func (a *app) claimFor(ctx context.Context, s server, action baremetalv1.Action, typed string) (string, error) {
	switch claims := s.bareMetal.Status.Claims; {
	case takesPower(action) && s.link().Reason == hypervisorv1.ReasonUnmatched:
		return "", fail(exitProblem, "nothing was changed, because %s\n  To act all the same, add --force", s.link().Message)
	case len(claims) == 0 && takesPower(action) && s.hypervisor != nil:
		return typed, a.requireDrained(ctx, s.hypervisor, "--force")
	case len(claims) == 0 || slices.Equal(claims, []string{typed}):
		return typed, nil
	case len(claims) > 1:
		return "", fail(exitProblem, "%s has the claims %s, and so refuses all: delete all but one", s.bareMetal.Name, strings.Join(claims, " and "))
	case typed != "" || !s.isProven() || s.hypervisor.Status.BareMetalNodeClaim != claims[0]:
		return "", fail(exitProblem, "%s is claimed by %s, so nothing was changed\n  To act all the same, add --claim %[2]s", s.bareMetal.Name, claims[0])
	default:
		return claims[0], a.requireDrained(ctx, s.hypervisor, "--claim "+claims[0])
	}
}

func (a *app) requireDrained(ctx context.Context, hv *hypervisorv1.Hypervisor, override string) error {
	if drained, err := a.isDrained(ctx, hv); drained || err != nil {
		return err
	}
	return fail(exitProblem, "hypervisor %s has %s and is not drained, so nothing was changed\n  %s\n  To act all the same, add %s",
		hv.Name, serversOn(hv), a.spell(to("empty it", "drain", hv.Name), hv.Namespace), override)
}

// isDrained has the operator repeat the proof of a host's drain. A host that a rollout has drained is the rollout's.
func (a *app) isDrained(ctx context.Context, hv *hypervisorv1.Hypervisor) (bool, error) {
	evictions, err := a.evictionsOf(ctx, hv)
	drain := first(evictions, func(e *hypervisorv1.Eviction) bool {
		holder := hypervisorv1.Holder{Kind: hypervisorv1.HolderEviction, Name: e.Name}
		return e.Status.Phase == hypervisorv1.EvictionSucceeded && e.DeletionTimestamp == nil && hv.Status.HeldBy == holder.String()
	})
	if drain == nil {
		return false, err
	}
	if err := a.patch(ctx, drain, func() { requestRetry(drain) }); err != nil {
		return false, err
	}
	if err := a.awaitAnswer(ctx, followFlags{}, drain); err != nil {
		return false, err
	}
	return assess(drain).Health == ready, nil
}
