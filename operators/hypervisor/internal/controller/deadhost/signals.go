package deadhost

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	baremetalv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/lifecycle"
)

const probeTimeout = 2 * time.Second

// signals asks everything but Nova about a host that is fenceable.
func (r *reconciler) signals(ctx context.Context, c *cloud.Cloud, hv *hypervisorv1.Hypervisor, host *cloud.Host) ([]signal, error) {
	machine := &baremetalv1.BareMetalNode{}
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: hv.Namespace, Name: hv.Spec.BareMetalNodeRef.Name}, machine); err != nil {
		return nil, err
	}
	node, err := lifecycle.NodeOf(ctx, r.client, hv)
	if err != nil {
		return nil, err
	}
	signals := []signal{powerSignal(machine), nodeSignal(node)}
	if port := c.Fleet.Spec.Failover.ProbePort; port != 0 {
		if address, err := netip.ParseAddr(host.HostIP); err == nil && !address.IsUnspecified() {
			signals = append(signals, probe(ctx, netip.AddrPortFrom(address, uint16(port))))
		} else if c.Degraded() {
			// The probe might have been the veto.
			signals = append(signals, signal{alive, "its address cannot be read for the probe while a cell is down"})
		}
	}
	return signals, nil
}

// powerSignal takes power for no sign of life: a host that hangs has it too.
func powerSignal(machine *baremetalv1.BareMetalNode) signal {
	if machine.Status.PowerState == baremetalv1.PowerStateOff {
		return signal{dead, "its BMC shows it off"}
	}
	return signal{}
}

func nodeSignal(node *corev1.Node) signal {
	if node == nil {
		return signal{}
	}
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	switch {
	case i < 0:
		return signal{}
	case node.Status.Conditions[i].Status == corev1.ConditionUnknown:
		return signal{dead, "its kubelet is silent"}
	default:
		// Even a kubelet that reports trouble runs on a host that lives.
		return signal{alive, "its kubelet reports in"}
	}
}

func probe(ctx context.Context, address netip.AddrPort) signal {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", address.String())
	if err == nil {
		_ = conn.Close()
	}
	return probeSignal(address, err)
}

// probeSignal is unsure of errors that are about us, such as having no route at all.
func probeSignal(address netip.AddrPort, err error) signal {
	timeout, isNetError := errors.AsType[net.Error](err)
	switch {
	case err == nil || errors.Is(err, syscall.ECONNREFUSED):
		return signal{alive, "it answers on " + address.String()}
	case errors.Is(err, syscall.EHOSTUNREACH) || (isNetError && timeout.Timeout()):
		return signal{dead, "it is silent on " + address.String()}
	default:
		return signal{}
	}
}
