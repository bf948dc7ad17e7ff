package demo

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/site"
	"github.com/rackyard/rackyard/e2e/internal/kube"
)

// Drain adopts a cloud's hosts, and empties one of them.
var Drain = Step{
	Name:  "drain",
	Title: "A Fleet finds Nova's compute hosts, and an Eviction live-migrates the servers off one",
	APIs:  []kube.AddToScheme{hypervisorv1.AddToScheme},
	Run:   runDrain,
}

func runDrain(ctx context.Context, s *Story) error {
	const servers = 4
	s.Say("Starting three compute hosts, with %d servers on the first", servers)
	cloud, err := site.Start(ctx, s.Lab, site.Spec{Name: "drain", Servers: []int{servers, 0, 0}})
	if err != nil {
		return err
	}
	if err := discover(ctx, s, cloud); err != nil {
		return err
	}

	host := cloud.Hosts[0]
	eviction := &hypervisorv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Name: host},
		Spec:       hypervisorv1.EvictionSpec{Hypervisor: host, Reason: "replace a DIMM"},
	}
	if err := s.Create(ctx, eviction); err != nil {
		return err
	}
	if err := s.WaitReady(ctx, eviction); err != nil {
		return err
	}
	if err := s.Kubectl(ctx, "get", "evictions"); err != nil {
		return err
	}
	if err := s.Check(ctx, fmt.Sprintf("Nova shows %s empty, and its servers ACTIVE on the other hosts", host), cloud.Active(servers, host)); err != nil {
		return err
	}
	return s.Check(ctx, "Nova shows its service disabled, until the Eviction is deleted", func(ctx context.Context) error {
		services, err := cloud.Services(ctx)
		if err == nil && services[host].Status != "disabled" {
			return fmt.Errorf("it is %s", services[host].Status)
		}
		return err
	})
}

func discover(ctx context.Context, s *Story, cloud *site.Site) error {
	fleet := cloud.Fleet()
	objects := []client.Object{cloud.Secret(), fleet}
	// The real cloud also has the hosts of other steps, and a host takes one Fleet.
	if fleet.Spec.Discover = cloud.Simulator != nil; !fleet.Spec.Discover {
		for _, host := range cloud.Hosts {
			objects = append(objects, cloud.Hypervisor(host))
		}
	}
	if err := s.Create(ctx, objects...); err != nil {
		return err
	}
	if err := s.WaitReady(ctx, fleet); err != nil {
		return err
	}
	for _, host := range cloud.Hosts {
		if err := s.WaitReady(ctx, &hypervisorv1.Hypervisor{ObjectMeta: metav1.ObjectMeta{Name: host}}); err != nil {
			return err
		}
	}
	return s.Kubectl(ctx, "get", "hypervisors")
}
