//go:build e2e

package together

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/bmc"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/component/site"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

const grace = 5 * time.Second

// fixture is one test's hosts, and the namespace in which the operators know them.
type fixture struct {
	*labtest.Env

	t     *testing.T
	cloud *labtest.Cloud
	site  *site.Site
	fleet *hypervisorv1.Fleet
}

func start(t *testing.T, spec site.Spec, adjust ...func(*hypervisorv1.FleetSpec)) *fixture {
	t.Helper()
	f := &fixture{t: t, cloud: labtest.OpenStack(t)}
	f.site, f.Env = labtest.Site(t, spec)
	f.fleet, f.Timeout = f.site.Fleet(), 10*time.Minute
	for _, change := range adjust {
		change(&f.fleet.Spec)
	}
	f.Create(append(f.site.Objects(), f.fleet)...)
	for _, host := range f.site.Hosts {
		f.WaitCondition(hypervisor(host), hypervisorv1.FenceableCondition, metav1.ConditionTrue, hypervisorv1.ReasonMatched)
	}
	return f
}

func smokeTested(fleet *hypervisorv1.FleetSpec) {
	fleet.SmokeTest = &hypervisorv1.SmokeTest{Image: openstack.Image, Flavor: openstack.Flavor}
}

// automatic tolerates many hosts down, because the cloud is shared with other tests.
func automatic(fleet *hypervisorv1.FleetSpec) {
	fleet.Failover = hypervisorv1.FailoverPolicy{
		Mode: hypervisorv1.FailoverModeAutomatic, GracePeriod: &metav1.Duration{Duration: grace}, AllowDataLoss: true, MaxDownHosts: 100,
	}
}

func hypervisor(name string) *hypervisorv1.Hypervisor {
	return &hypervisorv1.Hypervisor{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func service(name, tasks string) *dataplanev1.OpenStackDataPlaneService {
	return &dataplanev1.OpenStackDataPlaneService{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       dataplanev1.OpenStackDataPlaneServiceSpec{Play: "- hosts: all\n  gather_facts: false\n  tasks:\n  - " + tasks + "\n"},
	}
}

func (f *fixture) rollout(services ...string) *hypervisorv1.HypervisorRollout {
	return &hypervisorv1.HypervisorRollout{
		ObjectMeta: metav1.ObjectMeta{Name: "patch"},
		Spec:       hypervisorv1.HypervisorRolloutSpec{FleetRef: meta.LocalObjectReference{Name: f.fleet.Name}, Services: services, Reboot: true},
	}
}

func (f *fixture) machine(host string) bmc.Server {
	f.t.Helper()
	server, err := f.site.BMCs[host].Server(f.t.Context())
	require.NoError(f.t, err)
	return server
}

func (f *fixture) failovers() []hypervisorv1.Failover {
	f.t.Helper()
	var list hypervisorv1.FailoverList
	require.NoError(f.t, f.Client.List(f.t.Context(), &list))
	return list.Items
}

// awaitFailover waits for the one Failover that the operator creates.
func (f *fixture) awaitFailover() *hypervisorv1.Failover {
	f.t.Helper()
	f.Eventually("a Failover is created", func(context.Context) error {
		if count := len(f.failovers()); count != 1 {
			return fmt.Errorf("there are %d", count)
		}
		return nil
	})
	return &f.failovers()[0]
}

func (f *fixture) awaitDown(hosts ...string) {
	f.t.Helper()
	f.Eventually("Nova takes the hosts for down", func(ctx context.Context) error {
		services, err := f.site.Services(ctx)
		for _, host := range hosts {
			if services[host].State != "down" {
				return fmt.Errorf("%s is %s", host, services[host].State)
			}
		}
		return err
	})
}
