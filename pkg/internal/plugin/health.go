package plugin

import (
	"io"
	"strings"

	"k8s.io/utils/ptr"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/pkg/driver"
)

// health sorts objects by how urgently a person is needed.
type health string

const (
	stalled health = "Stalled"
	waiting health = "Waiting"
	paused  health = "Paused"
	working health = "Working"
	ready   health = "Ready"
	// ended is a request that has failed and that nothing depends on any more, or a dry run.
	ended health = "Ended"
	// degraded is only ever a warning beside one of the others.
	degraded health = "Degraded"
)

var byUrgency = []health{stalled, waiting, paused, working, ended, ready}

func (h health) needsAttention() bool { return h == stalled || h == waiting }

func (h health) mark(out io.Writer) string {
	switch h {
	case stalled:
		return paint(out, red, "✗")
	case waiting, paused, degraded:
		return paint(out, yellow, "!")
	case ended:
		return "-"
	case ready:
		return paint(out, green, "✓")
	default:
		return "…"
	}
}

const notSeenYet = "The operator has not seen this yet"

type verdict struct {
	Health  health `json:"health"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
}

// assess never trusts a condition that describes an earlier spec.
func assess(obj driver.Object) verdict {
	status := obj.CommonStatus()
	summary := status.Condition(meta.ReadyCondition)
	if c := status.Condition(meta.PausedCondition); c != nil && c.Reason == meta.ReasonPaused {
		return verdict{paused, c.Reason, oneLine(c.Message)}
	}
	if summary == nil || summary.ObservedGeneration != obj.GetGeneration() || driver.RetryRequested(obj) {
		return verdict{Health: waiting, Message: notSeenYet}
	}

	v := verdict{waiting, summary.Reason, oneLine(summary.Message)}
	switch p := progressOf(obj); {
	case needsFailover(obj):
		v.Health = stalled
	case summary.Reason == hypervisorv1.ReasonPlanned && !p.infeasible:
		v.Health = ready // The plan is all that was asked for.
	case status.IsStalled(obj.GetGeneration()), p.infeasible:
		v.Health = stalled
	case p.paused:
		v.Health = paused
	case status.IsReady(obj.GetGeneration()):
		v.Health = ready
	case p.running && summary.Reason != meta.ReasonRetrying:
		v.Health = working
	}
	return v
}

// needsFailover reports whether obj is a host that is down with servers on it, and that no Failover has taken.
func needsFailover(obj driver.Object) bool {
	hv, ok := obj.(*hypervisorv1.Hypervisor)
	return ok && hv.UnexpectedlyDown() && ptr.Deref(hv.Status.Servers, 0) > 0 && !strings.HasPrefix(hv.Status.HeldBy, string(hypervisorv1.HolderFailover)+"/")
}

// warning says what an object cannot do although it may be Ready.
func warning(obj driver.Object) (verdict, bool) {
	c := obj.CommonStatus().Condition(hypervisorv1.DegradedCondition)
	if _, isFleet := obj.(*hypervisorv1.Fleet); !isFleet || c == nil {
		return verdict{}, false
	}
	return verdict{degraded, c.Reason, oneLine(c.Message)}, true
}
