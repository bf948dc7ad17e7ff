package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
)

// progress is how far an object's work has come.
type progress struct {
	// running tells work under way from waiting for something.
	running bool
	// paused is set once spec.paused has stopped the work.
	paused      bool
	done, total int
	// infeasible is a dry run that found blockers.
	infeasible bool
	// details is a table with a heading row.
	details [][]string
	// notes are lines below the table.
	notes []string
}

func progressOf(obj driver.Object) progress {
	switch obj := obj.(type) {
	case *hypervisorv1.Eviction:
		return evictionProgress(obj.Status)
	case *hypervisorv1.Failover:
		return failoverProgress(obj.Status)
	case *hypervisorv1.HypervisorRollout:
		return rolloutProgress(obj.Status)
	case *dataplanev1.OpenStackDataPlaneDeployment:
		return deploymentProgress(obj.Status)
	case *dataplanev1.OpenStackDataPlaneNode:
		return progress{running: obj.Status.State == dataplanev1.NodeDeploying}
	case *hypervisorv1.Hypervisor:
		// Its holder reports the problem, if there is one.
		return progress{running: obj.Status.HeldBy != ""}
	case *baremetalv1.PowerAction:
		return progress{running: obj.Status.Phase == baremetalv1.PowerActionRunning}
	default:
		return progress{}
	}
}

func newProgress(running bool, fraction string, headings ...string) progress {
	p := progress{running: running, details: [][]string{headings}}
	_, _ = fmt.Sscanf(fraction, "%d/%d", &p.done, &p.total) // It is empty at first.
	return p
}

func (p *progress) row(cells ...string) {
	for i, cell := range cells[:len(cells)-1] {
		cells[i] = cmp.Or(oneLine(cell), "-")
	}
	cells[len(cells)-1] = oneLine(cells[len(cells)-1])
	p.details = append(p.details, cells)
}

func evictionProgress(status hypervisorv1.EvictionStatus) progress {
	p := newProgress(status.Phase == hypervisorv1.EvictionRunning, status.Progress, "SERVER", "PROJECT", "OUTCOME", "METHOD", "DESTINATION", "")
	p.infeasible = status.Phase == hypervisorv1.EvictionPlanned && status.Blockers > 0
	p.notes = status.Unchecked
	for _, s := range status.Servers {
		p.row(cmp.Or(s.Name, s.ID), s.Project, string(s.Outcome), string(s.Method), s.Destination, remarksOn(s))
	}
	return p
}

func remarksOn(s hypervisorv1.ServerMove) string {
	var remarks []string
	if s.Attempt != nil && s.Attempt.Copy != nil {
		remarks = append(remarks, s.Attempt.Copy.Summary())
	}
	if s.Forced {
		remarks = append(remarks, "forced to complete")
	}
	if !s.Outcome.Stuck() {
		remarks = append(remarks, s.Warning)
	}
	return strings.Join(slices.DeleteFunc(append(remarks, s.Message), func(remark string) bool { return remark == "" }), "; ")
}

func failoverProgress(status hypervisorv1.FailoverStatus) progress {
	running := status.Phase == hypervisorv1.FailoverFencing || status.Phase == hypervisorv1.FailoverEvacuating ||
		status.Phase == hypervisorv1.FailoverRecovering
	p := newProgress(running, status.Progress, "SERVER", "PROJECT", "OUTCOME", "DESTINATION", "")
	p.infeasible = status.Phase == hypervisorv1.FailoverPlanned && status.Blockers > 0
	for _, s := range status.Servers {
		remark := s.Message
		if s.Outcome == hypervisorv1.ServerPending && s.Message == "" {
			remark = "can be evacuated"
			if s.LosesData {
				remark += ", and loses its local disks"
			}
		}
		p.row(cmp.Or(s.Name, s.ID), s.Project, string(s.Outcome), s.Destination, remark)
	}
	return p
}

func rolloutProgress(status hypervisorv1.HypervisorRolloutStatus) progress {
	running := status.Phase == hypervisorv1.RolloutRunning || status.Phase == hypervisorv1.RolloutWaiting
	p := newProgress(running, status.Progress, "HOST", "PHASE", "MOVES", "")
	p.infeasible = status.Phase == hypervisorv1.RolloutPlanned && status.Blocked > 0
	p.paused = status.Phase == hypervisorv1.RolloutPaused
	p.notes = status.Unchecked
	for _, h := range status.Hosts {
		p.row(h.Name, string(h.Phase), strconv.Itoa(int(h.Moves)), cmp.Or(h.Message, h.Reason))
	}
	return p
}

func deploymentProgress(status dataplanev1.OpenStackDataPlaneDeploymentStatus) progress {
	p := newProgress(status.Phase == dataplanev1.DeploymentRunning, "", "NODE", "PHASE", "CHANGED", "")
	p.paused = status.Phase == dataplanev1.DeploymentPaused
	p.done, p.total = int(status.Counts.Succeeded+status.Counts.Failed), int(status.Counts.Total)
	for _, h := range status.Hosts {
		var failure string
		if f := h.Failure; f != nil {
			failure = cmp.Or(f.Task, f.Reason) + ": " + f.Message
		}
		p.row(h.Node, string(h.Phase), strconv.Itoa(int(h.Changed)), failure)
	}
	return p
}
