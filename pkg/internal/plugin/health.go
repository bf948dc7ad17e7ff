package plugin

import (
	"io"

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
)

var byUrgency = []health{stalled, waiting, paused, working, ready}

func (h health) needsAttention() bool { return h == stalled || h == waiting }

func (h health) mark(out io.Writer) string {
	switch h {
	case stalled:
		return paint(out, red, "✗")
	case waiting, paused:
		return paint(out, yellow, "!")
	case ready:
		return paint(out, green, "✓")
	default:
		return "…"
	}
}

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
		return verdict{Health: waiting, Message: "The operator has not seen this yet"}
	}

	v := verdict{waiting, summary.Reason, oneLine(summary.Message)}
	switch {
	case status.IsStalled(obj.GetGeneration()), progressOf(obj).infeasible:
		v.Health = stalled
	case status.IsReady(obj.GetGeneration()):
		v.Health = ready
	case progressOf(obj).running && summary.Reason != meta.ReasonRetrying:
		v.Health = working
	}
	return v
}
