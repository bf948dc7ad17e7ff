package guests

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/witness/report"
)

// readConsole prints the banner from QEMU's own log, which goes with the smoke test's guest.
const readConsole = `timeout 600 sh -c 'until grep --no-messages --no-filename "` + report.Banner + `" /var/lib/nova/instances/*/console.log; do sleep 0.2; done'`

// Onboard takes hosts that the operators do not know yet into service.
func (r *Rack) Onboard(ctx context.Context) error {
	consoles := make([]string, len(r.Hosts))
	var readers errgroup.Group
	for i, host := range r.Hosts {
		readers.Go(func() (err error) {
			consoles[i], err = r.Machines[host].Run(readConsole)
			return err
		})
	}
	r.Say("+ a Fleet of %d Hypervisors, whose smoke test waits for %q", len(r.Hosts), report.Banner)
	if err := r.enroll(ctx, r.fleet(), true); err != nil {
		return err
	}
	if err := readers.Wait(); err != nil {
		return fmt.Errorf("a host is Ready, though no guest printed the text on it: %w", err)
	}
	for i, host := range r.Hosts {
		hv := hypervisor(host)
		if err := kube.Refresh(ctx, r.Client, hv); err != nil {
			return err
		}
		if err := kube.HasCondition(hv, hypervisorv1.OnboardedCondition, metav1.ConditionTrue, meta.ReasonSucceeded); err != nil {
			return err
		}
		r.Say("✓ a guest on %s printed %q", host, strings.TrimSpace(consoles[i]))
		if err := r.checkNoDomain(ctx, host); err != nil {
			return err
		}
	}
	if err := r.Kubectl(ctx, "get", "hypervisors"); err != nil {
		return err
	}
	return r.checkInService(ctx)
}
