//go:build e2e

package rollout

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/component/site"
	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

const (
	slotsPerHost   = 20
	serversPerHost = 14
	// Up to a tenth of the hosts are out of service at once.
	waves = 10
)

// The time is that of the rollout, which reboots each host through a simulated BMC. The metric
// moves/server-unguided is from the same waves of drains on a like cloud, with no preferred destinations.
func BenchmarkRollout(b *testing.B) {
	for _, hosts := range []int{20, 200} {
		b.Run(fmt.Sprint("hosts=", hosts), func(b *testing.B) {
			s, e := start(b, hosts)
			for _, host := range s.Hosts {
				e.WaitCondition(&hypervisorv1.Hypervisor{ObjectMeta: metav1.ObjectMeta{Name: host}}, hypervisorv1.FenceableCondition, metav1.ConditionTrue, "")
			}
			for b.Loop() {
				rollout := &hypervisorv1.HypervisorRollout{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}, Spec: hypervisorv1.HypervisorRolloutSpec{
					FleetRef: meta.LocalObjectReference{Name: s.Fleet().Name}, Reboot: true, MaxUnavailable: new(intstr.FromInt(hosts / waves)),
				}}
				e.Create(rollout)
				e.WaitReady(rollout)
			}
			b.ReportMetric(movesPerServer(b, s)/float64(b.N), "moves/server")

			s, e = start(b, hosts)
			for wave := range slices.Chunk(s.Hosts, hosts/waves) {
				drainAndReturn(e, wave)
			}
			b.ReportMetric(movesPerServer(b, s), "moves/server-unguided")
		})
	}
}

func start(b *testing.B, hosts int) (*site.Site, *labtest.Env) {
	b.Helper()
	s, err := site.Start(b.Context(), labtest.Lab(b), site.Spec{
		Name: labtest.UniqueName(b), Servers: slices.Repeat([]int{serversPerHost}, hosts), Slots: slotsPerHost, Simulated: true,
	})
	b.Cleanup(func() { assert.NoError(b, s.Remove(context.WithoutCancel(b.Context()))) })
	require.NoError(b, err)

	e, fleet := labtest.New(b, site.APIs...), s.Fleet()
	e.Timeout = time.Hour
	fleet.Spec.Limits.MaxUnavailable, fleet.Spec.Limits.MovesPerFleet = new(intstr.FromInt(hosts/waves)), 100
	e.Create(append(s.Objects(), fleet)...)
	return s, e
}

func drainAndReturn(e *labtest.Env, hosts []string) {
	var evictions []client.Object
	for _, host := range hosts {
		evictions = append(evictions, &hypervisorv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: host}, Spec: hypervisorv1.EvictionSpec{Hypervisor: host}})
	}
	e.Create(evictions...)
	for _, eviction := range evictions {
		e.WaitReady(eviction)
	}
	for _, eviction := range evictions {
		e.Delete(eviction)
	}
}

// movesPerServer takes the simulator's count, not the operator's.
func movesPerServer(b *testing.B, s *site.Site) float64 {
	b.Helper()
	incidents, err := s.Simulator.Incidents(b.Context())
	require.NoError(b, err)
	require.Empty(b, incidents)
	servers, err := s.Simulator.Servers(b.Context())
	require.NoError(b, err)
	moves := 0
	for _, server := range servers {
		moves += server.Moves
	}
	return float64(moves) / float64(len(servers))
}
