package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/capi"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Maas has Cluster API take a server from the simulated MAAS, and give it back.
var Maas = Step{
	Name:  "maas",
	Title: "The real Cluster API deploys a server from a simulated MAAS, then releases it",
	Only:  lab.Full,
	APIs:  []kube.AddToScheme{maasv1.AddToScheme, clusterv1.AddToScheme},
	Run:   runMaas,
}

func runMaas(ctx context.Context, s *Story) error {
	sim, err := capi.Shared(s.Lab)
	if err != nil {
		return err
	}
	s.Say("$ clusterctl generate cluster %s | kubectl apply -f -", s.Namespace)
	manifests, err := capi.Cluster{Namespace: s.Namespace, Name: s.Namespace}.Generate(ctx, s.Lab)
	if err != nil {
		return err
	}
	if err := s.Apply(ctx, manifests); err != nil {
		return err
	}
	inMAAS := func(claim string, check func(capi.State) error) error {
		return s.Check(ctx, claim, func(ctx context.Context) error {
			state, err := sim.State(ctx)
			if err != nil {
				return err
			}
			return check(state.Of(s.Namespace))
		})
	}

	if err := inMAAS("MAAS shows one server Deployed with kubeadm's cloud-config, and its address under the control plane's name", deployed); err != nil {
		return err
	}
	var machines maasv1.MaasMachineList
	if err := s.Client.List(ctx, &machines); err != nil {
		return err
	}
	for i := range machines.Items {
		if err := s.WaitReady(ctx, &machines.Items[i]); err != nil {
			return err
		}
	}
	if err := s.Kubectl(ctx, "get", "maasclusters,maasmachines"); err != nil {
		return err
	}

	s.Say("$ kubectl delete cluster %s", s.Namespace)
	if err := s.Client.Delete(ctx, &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}); err != nil {
		return err
	}
	return inMAAS("MAAS has the server back, and the name is gone", func(state capi.State) error {
		if len(state.Machines)+len(state.Records) > 0 {
			return fmt.Errorf("it holds %d servers and %d records", len(state.Machines), len(state.Records))
		}
		return nil
	})
}

func deployed(state capi.State) error {
	if len(state.Machines) != 1 {
		return fmt.Errorf("it holds %d servers", len(state.Machines))
	}
	server := state.Machines[0]
	if server.Status != "Deployed" || !strings.Contains(server.UserData, "kubeadm init") {
		return fmt.Errorf("%s is %s, with %d bytes of user data", server.Hostname, server.Status, len(server.UserData))
	}
	for _, addresses := range state.Records {
		if slices.Equal(addresses, server.Addresses) {
			return nil
		}
	}
	return errors.New("no record holds its address")
}
