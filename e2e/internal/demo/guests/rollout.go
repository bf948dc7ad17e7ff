package guests

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
)

// patchPlay leaves one file that outlasts a reboot, and one that does not.
const patchPlay = `- hosts: all
  gather_facts: false
  tasks:
  - name: Install the patch
    ansible.builtin.shell: touch /etc/patched /run/reboot-required
`

// RollOut patches and reboots every host under running guests.
func (r *Rack) RollOut(ctx context.Context) error {
	guests, err := r.Boot(ctx, OnVolume(r.Hosts[0]), OnDisk(r.Hosts[1]))
	if err != nil {
		return err
	}
	patch := &dataplanev1.OpenStackDataPlaneService{
		ObjectMeta: metav1.ObjectMeta{Name: "patch"}, Spec: dataplanev1.OpenStackDataPlaneServiceSpec{Play: patchPlay},
	}
	rollout := &hypervisorv1.HypervisorRollout{
		ObjectMeta: metav1.ObjectMeta{Name: "new-kernel"},
		Spec: hypervisorv1.HypervisorRolloutSpec{
			FleetRef: meta.LocalObjectReference{Name: r.Fleet().Name}, Services: []string{patch.Name}, Reboot: true,
		},
	}
	if err := r.Create(ctx, patch, rollout); err != nil {
		return err
	}
	if err := r.WaitReady(ctx, rollout); err != nil {
		return err
	}
	if err := r.Kubectl(ctx, "get", "hypervisorrollouts"); err != nil {
		return err
	}
	for _, host := range r.Hosts {
		err := r.Check(ctx, host+" has the patch, and has booted since", func(context.Context) error {
			_, err := r.Machines[host].Run("test -e /etc/patched && test ! -e /run/reboot-required")
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := r.CheckUndisturbed(ctx, guests...); err != nil {
		return err
	}
	var longest time.Duration
	for _, guest := range guests {
		longest = max(longest, guest.Record().LongestSilence)
	}
	r.Say("No guest restarted. The longest silence that any guest had was %s.", seconds(longest))
	return r.checkInService(ctx)
}
