package guests

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
	"github.com/rackyard/rackyard/e2e/internal/witness"
)

// Guest is a tenant's server, with its witness.
type Guest struct {
	*witness.Witness

	ID, Name string
}

// OnDisk describes a guest with its disk on its host.
func OnDisk(host string) openstack.ServerSpec { return openstack.ServerSpec{Host: host, Guest: true} }

// OnVolume describes a guest that boots from a Cinder volume.
func OnVolume(host string) openstack.ServerSpec {
	return openstack.ServerSpec{Host: host, Guest: true, Volume: true}
}

// Boot adopts the hosts, and returns guests once each answers its witness.
func (r *Rack) Boot(ctx context.Context, specs ...openstack.ServerSpec) ([]Guest, error) {
	if err := r.Adopt(ctx); err != nil {
		return nil, err
	}
	ids, err := r.Zone.Boot(ctx, specs...)
	if err != nil {
		return nil, err
	}
	guests := make([]Guest, len(ids))
	for i, id := range ids {
		if guests[i], err = r.watch(ctx, id); err != nil {
			return nil, err
		}
		record, err := guests[i].AwaitAnswer(ctx)
		if err != nil {
			return nil, err
		}
		disk := "its disk on the host"
		if specs[i].Volume {
			disk = "a Cinder volume"
		}
		r.Say("+ guest %s on %s, with %s, answers the witness: boot %.8s", guests[i].Name, specs[i].Host, disk, record.Boots[0])
	}
	return guests, nil
}

func (r *Rack) watch(ctx context.Context, id string) (Guest, error) {
	server, err := servers.Get(ctx, r.Compute, id).Extract()
	if err != nil {
		return Guest{}, err
	}
	pages, err := ports.List(r.Cloud.Network, ports.ListOpts{DeviceID: id}).AllPages(ctx)
	if err != nil {
		return Guest{}, err
	}
	found, err := ports.ExtractPorts(pages)
	if err != nil || len(found) != 1 {
		return Guest{}, errors.Join(fmt.Errorf("%s has %d ports", server.Name, len(found)), err)
	}
	mac, err := net.ParseMAC(found[0].MACAddress)
	if err != nil {
		return Guest{}, err
	}
	w, err := witness.Watch(ctx, openstack.GuestNetwork, mac)
	return Guest{Witness: w, ID: id, Name: server.Name}, err
}

// CheckUndisturbed fails unless each guest still answers, in its first boot and on its first TCP connection.
func (r *Rack) CheckUndisturbed(ctx context.Context, guests ...Guest) error {
	for _, guest := range guests {
		record, err := guest.awaitUndisturbed(ctx)
		if err != nil {
			return err
		}
		r.Say("✓ %s kept boot %.8s and its TCP connection; its longest silence was %s", guest.Name, record.Boots[0], seconds(record.LongestSilence))
	}
	return nil
}

func (g Guest) awaitUndisturbed(ctx context.Context) (witness.Record, error) {
	record, err := g.AwaitAnswer(ctx)
	if err := errors.Join(err, record.Undisturbed()); err != nil {
		return record, fmt.Errorf("the witness of %s: %w", g.Name, err)
	}
	return record, nil
}

// checkRestarted fails unless a guest answers in its second boot, has lost no write, and never ran twice.
func (r *Rack) checkRestarted(ctx context.Context, guest Guest) (witness.Record, error) {
	record, err := guest.AwaitAnswer(ctx)
	if err == nil && len(record.Boots) != 2 {
		err = fmt.Errorf("it has had %d boots, not 2", len(record.Boots))
	}
	if err := errors.Join(err, record.Intact()); err != nil {
		return record, fmt.Errorf("the witness of %s: %w", guest.Name, err)
	}
	r.Say("✓ %s booted again, found its last acknowledged write (%d) on its disk, and never ran twice", guest.Name, record.Found)
	return record, nil
}

func (r *Rack) deleteGuests(ctx context.Context) error {
	return lab.Poll(ctx, kube.Timeout, func(ctx context.Context) error {
		left, err := r.Servers(ctx)
		for _, server := range left {
			if err = fmt.Errorf("%s is still there", server.Name); server.TaskState != "deleting" {
				err = errors.Join(err, servers.Delete(ctx, r.Compute, server.ID).Err)
			}
		}
		return err
	})
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
