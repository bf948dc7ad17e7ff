package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/claim"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/workload"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// errUnproven holds a deletion. A left-over object must not release a server that only looks like its own.
var errUnproven = errors.New("it was never adopted, and a like image is too little proof to release it")

// adopt takes over a server that another provider deployed. It marks the server before the token
// is stored: in the other order, a crash would make the server look lost.
func (p *machinePass) adopt(ctx context.Context) (*maas.Server, error) {
	server, err := p.read(ctx, p.claim.Published)
	if err != nil || server.Owner == "" || server.Status.Leaving() {
		return nil, err
	}
	token, refusal := p.claim.Adoption(server)
	if refusal != nil {
		return nil, p.adoptionRefused(server, refusal)
	}
	if token == "" && !p.machine.DeletionTimestamp.IsZero() {
		return nil, p.adoptionRefused(server, fmt.Errorf("%w; %s, and if not, remove the finalizer", errUnproven, p.claim.HandOver()))
	}
	if token == "" {
		if err := p.requireNode(ctx, server); err != nil {
			return nil, err
		}
		token = p.claim.NewToken()
		marked, err := p.api.Annotate(ctx, server.SystemID, map[string]string{claim.TokenKey: token})
		if errors.Is(err, maas.ErrConflict) {
			return nil, p.adoptionRefused(server, fmt.Errorf("it belongs to the MAAS user %s; if that is right, put that user's key into Secret %s", server.Owner, p.secret))
		} else if err != nil {
			return nil, fmt.Errorf("marking %s, which must not be locked: %w", server.Hostname, err)
		}
		server = marked
	}
	p.claim.Token = token
	return &server, nil
}

// requireNode demands proof that an unmarked server still runs this machine. Its owner and image
// are none, since the same user may have released it and deployed it for something else.
func (p *machinePass) requireNode(ctx context.Context, server maas.Server) error {
	var machines maasv1.MaasMachineList
	if err := p.client.List(ctx, &machines, client.InNamespace(p.machine.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing MaasMachines: %w", err)
	}
	node, err := p.node(ctx, server.Hostname, server.FQDN)
	if err != nil {
		return outcome.Wait(maasv1.ReasonNotConnected, "Adopting %s waits for the API server of Cluster %s, which must show its Node (%v); or, %s",
			server.Hostname, clusterName(p.machine), err, p.claim.HandOver()).After(p.RetryInterval)
	}
	if doubt := claim.Doubt(p.machine, node, machines.Items); doubt != nil {
		return p.adoptionRefused(server, fmt.Errorf("%w; %s", doubt, p.claim.HandOver()))
	}
	return nil
}

// node returns the Machine's Node, or one with one of the names, or nil. It asks the cluster
// itself, since the Machine's conditions stand still during a pause.
func (p *machinePass) node(ctx context.Context, names ...string) (*workload.Node, error) {
	cluster, err := p.workloads.Client(workloadKey(p.machine))
	if err != nil {
		return nil, err
	}
	if p.owner != nil {
		names = slices.Insert(names, 0, p.owner.Status.NodeRef.Name)
	}
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	return cluster.Node(ctx, names...)
}

func (p *machinePass) adoptionRefused(server maas.Server, why error) error {
	return p.refused(maasv1.ReasonAdoptionRefused, "Server %s (%s) is left alone: %w", server.Hostname, server.SystemID, why)
}
