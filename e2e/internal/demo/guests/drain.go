package guests

import (
	"context"
	"errors"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
)

// Drain empties a host of guests in every state that Nova moves.
func (r *Rack) Drain(ctx context.Context) error {
	host := r.Hosts[0]
	guests, err := r.Boot(ctx, OnDisk(host), OnVolume(host), OnDisk(host), OnDisk(host))
	if err != nil {
		return err
	}
	running, onVolume, paused, stopped := guests[0], guests[1], guests[2], guests[3]
	r.Say("The tenant pauses %s, and stops %s", paused.Name, stopped.Name)
	if err := errors.Join(servers.Pause(ctx, r.Compute, paused.ID).Err, servers.Stop(ctx, r.Compute, stopped.ID).Err); err != nil {
		return err
	}
	checkStates := func(ctx context.Context) error {
		for id, status := range map[string]string{running.ID: "ACTIVE", onVolume.ID: "ACTIVE", paused.ID: "PAUSED", stopped.ID: "SHUTOFF"} {
			if _, err := r.Cloud.WaitStatus(ctx, id, status); err != nil {
				return err
			}
		}
		return nil
	}
	if err := checkStates(ctx); err != nil {
		return err
	}

	if err := r.Kubectl(ctx, "rackyard", "drain", host, "--reason=replace a DIMM", "--yes"); err != nil {
		return err
	}
	// Without a wait: the command's success is the promise that the host may be switched off.
	if domains, err := r.domains(host); err != nil || domains != "" {
		return errors.Join(fmt.Errorf("the drain has ended, and libvirt on %s has [%s]", host, domains), err)
	}
	if err := r.Check(ctx, "libvirt on "+host+" has no domain left, and Nova shows each guest in its former state", checkStates); err != nil {
		return err
	}
	if err := r.CheckUndisturbed(ctx, running, onVolume); err != nil {
		return err
	}

	r.Say("The tenant resumes %s, and starts %s", paused.Name, stopped.Name)
	if err := errors.Join(servers.Unpause(ctx, r.Compute, paused.ID).Err, servers.Start(ctx, r.Compute, stopped.ID).Err); err != nil {
		return err
	}
	record, err := paused.awaitUndisturbed(ctx)
	if err != nil {
		return err
	}
	r.Say("✓ %s kept boot %.8s and its TCP connection through its pause", paused.Name, record.Boots[0])
	if _, err := r.checkRestarted(ctx, stopped); err != nil {
		return err
	}
	return r.Undrain(ctx, host)
}

// Undrain ends a host's drain, and waits until all hosts are in service.
func (r *Rack) Undrain(ctx context.Context, host string) error {
	if err := r.Kubectl(ctx, "rackyard", "undrain", host); err != nil {
		return err
	}
	return r.checkInService(ctx)
}
