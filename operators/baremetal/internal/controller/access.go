package controller

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
	"github.com/rackyard/rackyard/operators/baremetal/internal/monitor"
	"github.com/rackyard/rackyard/pkg/driver"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// server is a node's system, as last read.
type server struct {
	monitor.Reading

	monitor *monitor.Monitor
}

// find returns what the monitor knows of a node's system. It fails with
// driver.ErrNoNews until the BMC has been read.
func (f *fleet) find(ctx context.Context, reader client.Reader, node *bmv1.BareMetalNode) (server, error) {
	key := endpointOf(node)
	endpoint := newEndpoint(key.Kind)
	if err := reader.Get(ctx, objectKey(key), endpoint); apierrors.IsNotFound(err) {
		return server{}, outcome.Wait(bmv1.ReasonEndpointMissing, "%s %q does not exist, or belongs to another operator: create it", key.Kind, key.Name)
	} else if err != nil {
		return server{}, err
	}
	if driver.IsPaused(endpoint) {
		return server{}, outcome.Wait(meta.ReasonPaused, "%s %q is paused: remove its annotation %s", key.Kind, key.Name, meta.PausedAnnotation)
	}
	m := f.pool.Get(key)
	if m == nil || m.Source().Endpoint != versionOf(endpoint) {
		return server{}, driver.ErrNoNews
	}
	snapshot := m.Snapshot()
	switch {
	case !snapshot.Known:
		return server{}, driver.ErrNoNews
	case snapshot.Err != nil:
		return server{monitor: m}, report(snapshot.Err)
	}

	i := slices.IndexFunc(snapshot.Systems, func(r monitor.Reading) bool { return refersTo(node, r.Path, len(snapshot.Systems) == 1) })
	switch {
	case i < 0:
		return server{monitor: m}, outcome.Stall(bmv1.ReasonSystemMissing,
			"%s %q has no single system that matches the systemPath %q: its status.discoveredSystems lists those it has", key.Kind, key.Name, node.Spec.SystemPath)
	case snapshot.Systems[i].Err != nil:
		return server{monitor: m}, report(snapshot.Systems[i].Err)
	default:
		return server{Reading: snapshot.Systems[i], monitor: m}, nil
	}
}

// checkTarget says why nothing, not even a fence, may be written to a system.
func checkTarget(node *bmv1.BareMetalNode, system bmc.System) error {
	switch {
	case node.Spec.State == bmv1.NodeNotManaged:
		return notManaged(node)
	case system.Type == bmv1.SystemBaseboard:
		return outcome.Stall(bmv1.ReasonUnsupported, "Node %q is a baseboard, not a server: use the node of its host", node.Name)
	default:
		return checkHardware(node, system.Fingerprint)
	}
}

func notManaged(node *bmv1.BareMetalNode) error {
	return outcome.Stall(bmv1.ReasonNotManaged, "Node %q is NotManaged, so nothing is written to its BMC: set its spec.state to Inspected", node.Name)
}

func (f *fleet) checkControllable(ctx context.Context, node *bmv1.BareMetalNode, system bmc.System) error {
	if err := checkTarget(node, system); err != nil {
		return err
	}
	return f.checkUnique(ctx, node)
}

// open reads a node's system anew, and returns it only if it may be written to.
// The caller holds the node's lock, and has read the node live. A BMC that the
// monitor can't reach isn't tried, so dead ones tie up no workers.
func (f *fleet) open(ctx context.Context, node *bmv1.BareMetalNode) (server, error) {
	s, err := f.find(ctx, f.live, node)
	if errors.Is(err, driver.ErrNoNews) {
		return s, outcome.Wait(bmv1.ReasonConnecting, "Waiting for the first answer from the BMC of node %q", node.Name)
	} else if err != nil {
		return s, err
	}
	if s.System, err = s.monitor.Read(ctx, s.Path); err != nil {
		return s, report(err)
	}
	if fenceOf(node) != nil {
		// A second node for the server must not be a way to lift its fence.
		return s, checkTarget(node, s.System)
	}
	return s, f.checkControllable(ctx, node, s.System)
}

// locks makes the node's reconciler and its actions take turns, so that none
// can pass a check for a fence while another is setting one.
type locks struct{ held sync.Map }

// take fails with a conflict, which the driver retries shortly without a report.
func (l *locks) take(node client.ObjectKey) (release func(), err error) {
	if _, taken := l.held.LoadOrStore(node, true); taken {
		return nil, conflict(node.Name, "it is being written to")
	}
	return func() { l.held.Delete(node) }, nil
}

func conflict(node, why string) error {
	return apierrors.NewConflict(bmv1.GroupVersion.WithResource("baremetalnodes").GroupResource(), node, errors.New(why))
}

func claimed(claim bmv1.BareMetalNodeClaim, remedy string) *outcome.Outcome {
	purpose := ""
	if claim.Spec.Reason != "" {
		purpose = " (" + claim.Spec.Reason + ")"
	}
	return outcome.Stall(bmv1.ReasonClaimed, "Node %q is claimed by %q%s: %s", claim.Spec.NodeRef.Name, claim.Name, purpose, remedy)
}

// soon makes an outcome that is waiting look again after d.
func soon(err error, d time.Duration) error {
	if o, ok := errors.AsType[*outcome.Outcome](err); ok && o.Kind == outcome.KindWait && o.RequeueAfter == 0 {
		return o.After(d)
	}
	return err
}
