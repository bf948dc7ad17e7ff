package guests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/kube"
)

// CutPower has the operator fail over a host that loses its power.
func (r *Rack) CutPower(ctx context.Context) error {
	host := r.Hosts[0]
	guests, err := r.Boot(ctx, OnVolume(host))
	if err != nil {
		return err
	}
	return r.FailOver(ctx, host, guests[0])
}

// KillSource cuts the power of a host while a drain copies its guest.
func (r *Rack) KillSource(ctx context.Context) error {
	source := r.Hosts[1]
	guest, _, err := r.startSlowDrain(ctx, source)
	if err != nil {
		return err
	}
	return r.FailOver(ctx, source, guest)
}

// KillDestination cuts the power of a host while a drain copies a guest to it.
func (r *Rack) KillDestination(ctx context.Context) error {
	source := r.Hosts[2]
	guest, destination, err := r.startSlowDrain(ctx, source)
	if err != nil {
		return err
	}
	r.Say("%s loses its power", destination)
	if err := r.BMCs[destination].SetPower(ctx, false); err != nil {
		return err
	}
	drain := Eviction(source)
	if err := r.WaitUntil(ctx, drain, func() error {
		if drain.Status.Servers[0].Attempts < 2 {
			return errors.New("it has not tried again")
		}
		return nil
	}); err != nil {
		return err
	}
	// Not sooner: libvirt restores the former speed when a migration ends.
	if err := r.SetSpeed(source, guest, Fast); err != nil {
		return err
	}
	if err := r.WaitReady(ctx, drain); err != nil {
		return err
	}
	if err := r.Check(ctx, "Nova shows the guest ACTIVE on the third host", r.Active(1, source, destination)); err != nil {
		return err
	}
	r.Say("%s gets its power back", destination)
	if err := r.BMCs[destination].SetPower(ctx, true); err != nil {
		return err
	}
	if err := r.Undrain(ctx, source); err != nil {
		return err
	}
	if err := r.checkOneDomain(ctx, guest); err != nil {
		return err
	}
	return r.CheckUndisturbed(ctx, guest)
}

// Eviction returns one, yet to be created, that drains a host.
func Eviction(host string) *hypervisorv1.Eviction {
	return &hypervisorv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: host}, Spec: hypervisorv1.EvictionSpec{Hypervisor: host, Reason: "replace a fan"}}
}

// startSlowDrain boots a guest, drains its host, and returns in the middle of the copy.
func (r *Rack) startSlowDrain(ctx context.Context, source string) (guest Guest, destination string, err error) {
	guests, err := r.Boot(ctx, OnVolume(source))
	if err != nil {
		return guest, "", err
	}
	guest = guests[0]
	if err := r.SetSpeed(source, guest, Slow); err != nil {
		return guest, "", err
	}
	if err := r.Create(ctx, Eviction(source)); err != nil {
		return guest, "", err
	}
	if destination, err = r.AwaitCopy(ctx, source, guest); err == nil {
		r.Say("QEMU copies %s to %s, slowed to %d MiB/s", guest.Name, destination, Slow)
	}
	return guest, destination, err
}

// FailOver cuts a host's power, and follows the automatic Failover until the host is back in service.
func (r *Rack) FailOver(ctx context.Context, host string, guest Guest) error {
	r.Say("%s loses its power. Once Nova's heartbeat and the BMC agree that it is dead, the Fleet fails it over.", host)
	cut := time.Now()
	if err := r.BMCs[host].SetPower(ctx, false); err != nil {
		return err
	}
	failover, err := r.AwaitFailover(ctx, host)
	if err != nil {
		return err
	}
	if err := r.WaitReady(ctx, failover); err != nil {
		return err
	}
	record, err := r.checkRestarted(ctx, guest)
	if err != nil {
		return err
	}
	r.Say("It answered %s after the power cut.", seconds(record.FirstAnswered.Sub(cut)))

	r.Say("The host is repaired:")
	if err := r.Kubectl(ctx, "rackyard", "failover", host, "--recover", "--yes"); err != nil {
		return err
	}
	if err := r.WaitUntil(ctx, failover, func() error {
		return kube.HasCondition(failover, meta.ReadyCondition, metav1.ConditionTrue, hypervisorv1.ReasonRecovered)
	}); err != nil {
		return err
	}
	if err := r.checkOneDomain(ctx, guest); err != nil {
		return err
	}
	if _, err := r.checkRestarted(ctx, guest); err != nil {
		return err
	}
	return r.checkInService(ctx)
}

// AwaitFailover waits until the operator has created a Failover for a host.
func (r *Rack) AwaitFailover(ctx context.Context, host string) (failover *hypervisorv1.Failover, err error) {
	err = r.Check(ctx, "the operator has created a Failover", func(ctx context.Context) error {
		var all hypervisorv1.FailoverList
		if err := r.Client.List(ctx, &all); err != nil {
			return err
		}
		i := slices.IndexFunc(all.Items, func(f hypervisorv1.Failover) bool { return f.Spec.Hypervisor == host && !f.Spec.Recover })
		if i < 0 {
			return fmt.Errorf("there is none for %s", host)
		}
		failover = &all.Items[i]
		return nil
	})
	return failover, err
}
