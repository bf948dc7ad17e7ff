// Package controller wires the operator's reconcilers together.
package controller

import (
	"context"

	cmv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	dataplanev1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/aggregates"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/certificate"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/deadhost"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/decommission"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/eviction"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/failover"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/fleet"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/hypervisor"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/instanceha"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/links"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/maintenance"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/node"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/nodeeviction"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/onboarding"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/rollout"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/controller/traits"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/move"
)

// Schemes are the API groups that the operator uses besides Kubernetes' own.
var Schemes = runtime.NewSchemeBuilder(hypervisorv1.AddToScheme, baremetalv1.AddToScheme, dataplanev1.AddToScheme, cmv1.AddToScheme)

// Setup adds every reconciler to the manager, around one shared view of each cloud.
func Setup(_ context.Context, mgr manager.Manager) error {
	clouds, err := cloud.NewRegistry(mgr)
	if err != nil {
		return err
	}
	moves := move.NewCoordinator(mgr)
	for _, setup := range []func(manager.Manager, *cloud.Registry) error{
		fleet.Setup,
		hypervisor.Setup,
		func(mgr manager.Manager, clouds *cloud.Registry) error { return eviction.Setup(mgr, clouds, moves) },
		node.Setup,
		nodeeviction.Setup,
		maintenance.Setup,
		certificate.Setup,
		onboarding.Setup,
		aggregates.Setup,
		traits.Setup,
		instanceha.Setup,
		decommission.Setup,
		links.Setup,
		rollout.Setup,
		func(mgr manager.Manager, clouds *cloud.Registry) error { return failover.Setup(mgr, clouds, moves) },
		deadhost.Setup,
	} {
		if err := setup(mgr, clouds); err != nil {
			return err
		}
	}
	return nil
}
