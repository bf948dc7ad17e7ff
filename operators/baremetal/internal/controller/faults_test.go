package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/internal/faults"
	"github.com/rackyard/rackyard/internal/testenv"
	"github.com/rackyard/rackyard/operators/baremetal/internal/redfishsim"
)

// endState is what must not depend on the faults along the way.
type endState struct {
	Host     redfishsim.System
	State    bmv1.NodeState
	Hardware bmv1.Hardware
	Fenced   bool
	Claims   []string
}

func sweep(t *testing.T, scenario func(*fixture)) {
	t.Parallel()
	faults.Sweep(t, func(t *testing.T, run *faults.Run) endState {
		f := newFixture(t, redfishsim.Config{}, run.Outside)
		run.Secret(redfishsim.DefaultPassword)
		run.Start(env, f.namespace, f.setup)
		scenario(f)
		f.await("settle", func(s *bmv1.BareMetalNodeStatus) bool {
			return s.IsReady(f.node.Generation) && string(s.PowerState) == f.sim.Host().Power && len(s.Hardware.Disks) > 0 && s.Hardware.Firmware.BMC != "" && len(s.Hardware.NICs) > 0
		})
		status := f.node.Status
		return endState{f.sim.Host(), status.State, status.Hardware, fenceOf(f.node) != nil, status.Claims}
	})
}

func TestRebootFaults(t *testing.T) {
	sweep(t, func(f *fixture) {
		f.enroll()
		f.manage()
		claim := f.claim("hypervisor")
		f.ready(claim)
		reboot := bmv1.PowerActionSpec{Action: bmv1.ActionReboot, BootDevice: bmv1.BootPXE, ClaimRef: &meta.LocalObjectReference{Name: claim.Name}}
		f.ends(f.request(reboot), meta.ReasonSucceeded)
		f.await("show its claim", func(s *bmv1.BareMetalNodeStatus) bool { return len(s.Claims) == 1 })
	})
}

func TestFenceFaults(t *testing.T) {
	sweep(t, func(f *fixture) {
		f.enroll()
		f.update(f.node, func() { f.node.Spec.State, f.node.Spec.Power = bmv1.NodeInspected, bmv1.DesiredPowerRunning })
		f.do(bmv1.ActionFence)
		f.refuses(bmv1.ActionPowerOn, bmv1.ReasonFenced)
		assert.Equal(f.t, "Off", f.sim.Host().Power)
		f.do(bmv1.ActionUnfence)
		f.eventually("spec.power applies again", func() bool { return f.sim.Host().Power == "On" })
	})
}

func TestInstallFaults(t *testing.T) {
	sweep(t, func(f *fixture) {
		f.enroll()
		f.provision()
		f.finishInstall()
	})
}

func TestQuietAtRestAndAcrossARestart(t *testing.T) {
	t.Parallel()
	run := faults.Undisturbed(t)
	f := newFixture(t, redfishsim.Config{}, run.Outside)
	run.Start(env, f.namespace, f.setup)
	f.enroll()
	f.provision()
	f.finishInstall()
	action, claim := f.do(bmv1.ActionReboot), f.claim("hypervisor")
	f.ready(claim)
	dead := redfishsim.New(redfishsim.Config{})
	dead.SetNetwork(redfishsim.Down)
	down := f.endpointFor("down", dead)
	f.create(down)
	f.reason(down, meta.ReasonUnreachable)
	run.Quiet(f, f.endpoint, down, f.node, action, claim)

	run.Stop()
	require.NoError(t, testenv.Refresh(t.Context(), f, f.node))
	version := f.node.ResourceVersion
	run.Start(env, f.namespace, f.setup)
	f.polls()
	run.Quiet(f)
	require.NoError(t, testenv.Refresh(t.Context(), f, f.node))
	assert.Equal(t, version, f.node.ResourceVersion)
}
