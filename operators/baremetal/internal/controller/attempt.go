package controller

import (
	"context"
	"time"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// settlesPerRepeat is how long an accepted On or ForceOff may show no effect.
const settlesPerRepeat = 6

// attempt is the record of one change of power. It is stored before each
// command, so that a restarted operator waits for the effect instead of repeating it.
type attempt struct {
	Command bmc.PowerCommand `json:"command"`
	Since   time.Time        `json:"since"`
	// NotBefore is when the command may be sent again. It is zero until the first time.
	NotBefore time.Time `json:"notBefore,omitzero"`
	Accepted  bool      `json:"accepted,omitempty"`
	// Problem is the BMC's last complaint.
	Problem string `json:"problem,omitempty"`
}

// due reports whether to send the command now.
func (a attempt) due(power bmv1.PowerState, now time.Time) bool {
	switch {
	case power == a.Command.Goal() || now.Before(a.NotBefore):
		return false
	case a.Command == bmc.PowerOn:
		return power == bmv1.PowerStateOff
	case a.Command == bmc.Shutdown:
		// To some systems a second press of the button means "hurry".
		return power == bmv1.PowerStateOn && !a.Accepted
	default:
		// PoweringOff may be a shutdown that hangs, so it gets one ForceOff too.
		return power != bmv1.PowerStatePoweringOff || !a.Accepted
	}
}

// waiting describes an attempt that has not shown its effect yet.
func (a attempt) waiting(node string) *outcome.Outcome {
	reason := bmv1.ReasonPoweringOff
	if a.Command == bmc.PowerOn {
		reason = bmv1.ReasonPoweringOn
	}
	return outcome.Wait(reason, "Waiting for node %q to be %s after %s%s", node, a.Command.Goal(), a.Command, a.complaint())
}

func (a attempt) complaint() string {
	if a.Problem == "" {
		return ""
	}
	return "; " + a.Problem
}

// send sends the attempt's command if it is due. It returns only the errors of
// save, and the refusals that no repeat will cure.
func (f *fleet) send(ctx context.Context, s server, a attempt, save func(attempt) error) error {
	if !a.due(s.Power, time.Now()) {
		return save(a)
	}
	a.NotBefore, a.Accepted = time.Now().Add(f.Settle), false
	if err := save(a); err != nil {
		return err
	}
	refusal := s.monitor.Client().SetPower(ctx, s.Path, a.Command)
	switch now := time.Now(); {
	case refusal == nil:
		a.NotBefore, a.Accepted, a.Problem = now.Add(settlesPerRepeat*f.Settle), true, ""
	case bmc.WasRefused(refusal):
		a.NotBefore, a.Problem = now.Add(f.Settle/2), refusal.Error()
	default:
		a.NotBefore, a.Problem = now.Add(f.Settle), refusal.Error()
	}
	if err := save(a); err != nil {
		return err
	}
	if isPermanent(refusal) {
		return report(refusal)
	}
	return nil
}

func isPermanent(err error) bool {
	reason := bmc.Reason(err)
	return reason == bmv1.ReasonUnsupported || reason == bmv1.ReasonPermissionDenied
}
