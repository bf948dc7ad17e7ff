//go:build e2e

package drain

import (
	"fmt"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/services"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

const serverCount = 10

// Each side drains 10 servers from one of four hosts. The operator's time runs from the creation
// of the Eviction to its success, and so includes the plan and the proof, which the floor does without.
func BenchmarkDrain(b *testing.B) {
	for _, concurrency := range []int{1, 4} {
		b.Run(fmt.Sprint("concurrency=", concurrency), func(b *testing.B) {
			cloud := labtest.OpenStack(b)
			cloud.EndDemo()
			zone := cloud.NewZone(4, openstack.HostSpec{ConcurrentLiveMigrations: concurrency, MigrationTime: 5 * time.Second})
			host := zone.Hosts[0]
			e := labtest.New(b, hypervisorv1.AddToScheme)
			e.Create(cloud.Secret("lab"), &hypervisorv1.Fleet{
				ObjectMeta: metav1.ObjectMeta{Name: "lab"},
				Spec:       hypervisorv1.FleetSpec{CredentialsRef: meta.LocalObjectReference{Name: "lab"}, Cloud: openstack.Operator.Cloud, Discover: true},
			})
			e.WaitReady(&hypervisorv1.Hypervisor{ObjectMeta: metav1.ObjectMeta{Name: host}})

			var floor, ours time.Duration
			for b.Loop() {
				floor += submitAllAtOnce(b, cloud, host, cloud.Boot(zone, serverCount, openstack.ServerSpec{Host: host}))
				cloud.Boot(zone, serverCount, openstack.ServerSpec{Host: host})
				ours += evict(b, e, host)
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(floor.Seconds()/float64(b.N), "floor-s")
			b.ReportMetric(float64(ours)/float64(floor), "x-floor")
		})
	}
}

func evict(b *testing.B, e *labtest.Env, host string) time.Duration {
	b.Helper()
	eviction := &hypervisorv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "drain"}, Spec: hypervisorv1.EvictionSpec{Hypervisor: host}}
	start := time.Now()
	e.Create(eviction)
	e.WaitReady(eviction)
	took := time.Since(start)
	require.Len(b, eviction.Status.Servers, serverCount)
	e.Delete(eviction)
	return took
}

// submitAllAtOnce disables the host, requests every move, and then looks once a second until all have completed.
func submitAllAtOnce(b *testing.B, cloud *labtest.Cloud, host string, ids []string) time.Duration {
	b.Helper()
	ctx := b.Context()
	service, err := cloud.Service(ctx, host)
	require.NoError(b, err)
	earlier := completed(b, cloud, host)

	start := time.Now()
	require.NoError(b, services.Update(ctx, cloud.Compute, service.ID, services.UpdateOpts{Status: services.ServiceDisabled}).Err)
	for _, id := range ids {
		require.NoError(b, servers.LiveMigrate(ctx, cloud.Compute, id, servers.LiveMigrateOpts{BlockMigration: new(true)}).Err)
	}
	for completed(b, cloud, host) < earlier+len(ids) {
		require.Less(b, time.Since(start), 10*time.Minute, "a migration of the floor failed")
		time.Sleep(time.Second)
	}
	took := time.Since(start)
	require.NoError(b, services.Update(ctx, cloud.Compute, service.ID, services.UpdateOpts{Status: services.ServiceEnabled}).Err)
	return took
}

func completed(b *testing.B, cloud *labtest.Cloud, host string) int {
	b.Helper()
	migrations, err := cloud.MigrationsFrom(b.Context(), host)
	require.NoError(b, err)
	return migrations["completed"]
}
