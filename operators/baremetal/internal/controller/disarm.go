package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/install"
	"github.com/rackyard/rackyard/pkg/outcome"
)

func mayBeArmed(node bmv1.BareMetalNode) bool {
	record, _ := install.Of(&node) // A damaged one names nothing to remove.
	return record.MayBeArmed()
}

// disarm takes an ended install's boot override and image off the BMC.
func (r *nodes) disarm(ctx context.Context, node *bmv1.BareMetalNode) error {
	record, _ := install.Of(node) // A damaged one names nothing to remove.
	if !record.MayBeArmed() {
		return nil
	}
	return r.exclusively(ctx, node, func(s server) error {
		if isSameHardware(node, record) {
			if err := s.monitor.Client().ClearBoot(ctx, s.Path, record.Boot); staysArmed(record, err) {
				return report(fmt.Errorf("removing the installer from the BMC: %w", err)).After(r.disarmPause(ctx, node, err))
			}
		}
		record.Cleaned = true
		if err := r.ledger.Write(ctx, node, record); err != nil {
			return err
		}
		return r.store(ctx, node, record)
	})
}

// disarmPause believes a denial for a while, unless a deletion is running out of time.
func (r *nodes) disarmPause(ctx context.Context, node *bmv1.BareMetalNode, answer error) time.Duration {
	endpointLeaves, _ := r.endpointIsLeaving(ctx, node) // The cache fails only at shutdown.
	if !isPermanent(answer) || endpointLeaves || node.DeletionTimestamp != nil {
		return r.Step
	}
	return settlesPerDenial * r.Settle
}

// staysArmed judges the answer to ClearBoot. An account that may not clear an
// override has nothing to clear only if it could never set one.
func staysArmed(record install.Record, answer error) bool {
	if isPermanent(answer) {
		return record.Bootable
	}
	return answer != nil
}

func (r *nodes) endpointIsLeaving(ctx context.Context, node *bmv1.BareMetalNode) (bool, error) {
	key := endpointOf(node)
	endpoint := newEndpoint(key.Kind)
	err := r.client.Get(ctx, objectKey(key), endpoint)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return endpoint.GetDeletionTimestamp() != nil, err
}

// awaitDisarming holds up a deletion, but not for good: the BMC may be gone.
// Time in which no operator ran doesn't count.
func (f *fleet) awaitDisarming(ctx context.Context, leaving client.Object, node, obstacle string) error {
	if min(time.Since(f.firstWait()), time.Since(leaving.GetDeletionTimestamp().Time)) < f.Disarm {
		return outcome.Wait(bmv1.ReasonNodeBusy,
			"Deletion waits up to %s for the installer to be removed from the BMC of node %q: %s", f.Disarm, node, obstacle).After(f.Step)
	}
	f.warnArmed(ctx, leaving, node)
	return nil
}

// warnArmed also logs, since a namespace that is being deleted takes no events.
func (f *fleet) warnArmed(ctx context.Context, leaving client.Object, node string) {
	warning := fmt.Sprintf("The next boot of node %q may still run the installer: clear the boot override and the virtual CD on its BMC", node)
	log.FromContext(ctx).Error(nil, warning)
	f.events.Eventf(leaving, nil, corev1.EventTypeWarning, bmv1.ReasonInterrupted, "Delete", "%s", warning)
}
