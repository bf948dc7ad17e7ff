package hold

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/internal/plaintext"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/names"
)

const (
	maxReasonLength = 255 // Nova's limit.
	maxNameLength   = 150 // What is left of that beside the longest kind and namespace.
)

// Unproven is the why in the mark of a holder that has yet to find a host fit for tenants.
const Unproven = "not yet in service"

// Disable keeps new servers off a host that the holder has, and returns the service as it then is.
// A service that someone else disabled keeps their reason, and so is never enabled by us.
// Nova's own reason is replaced, or Nova would enable the host when libvirt returns.
func Disable(ctx context.Context, c *cloud.Cloud, host string, holder hypervisorv1.Holder, why string) (nova.Service, error) {
	if _, err := owned(c.Fleet, host, holder); err != nil {
		return nova.Service{}, err
	}
	service, err := c.Nova.Service(ctx, host)
	if err != nil || !service.Open() {
		return service, err
	}
	service.Enabled, service.DisabledReason = false, Mark(c.Fleet.Namespace, holder, why)
	return service, c.Nova.DisableService(ctx, service.ID, service.DisabledReason)
}

// Reword changes the words in a holder's mark. It calls Nova only if the poll shows other words,
// and leaves a host that is down alone, since Nova would wait for it.
func Reword(ctx context.Context, c *cloud.Cloud, host string, holder hypervisorv1.Holder, why string) error {
	mark := Mark(c.Fleet.Namespace, holder, why)
	outdated := func(service nova.Service) bool {
		return service.Up && service.DisabledReason != mark && DisabledBy(service, c.Fleet.Namespace, holder)
	}
	if polled := c.Hosts[host]; polled == nil || !outdated(polled.Service) {
		return nil
	}
	service, err := c.Nova.Service(ctx, host)
	if err != nil || !outdated(service) {
		return err
	}
	return c.Nova.DisableService(ctx, service.ID, mark)
}

// Enable returns a host to the scheduler if, and only if, this holder disabled it.
func Enable(ctx context.Context, client *nova.Client, namespace, host string, holder hypervisorv1.Holder) error {
	service, err := client.Service(ctx, host)
	if errors.Is(err, nova.ErrNotFound) {
		return nil
	}
	if err != nil || !DisabledBy(service, namespace, holder) {
		return err
	}
	return client.EnableService(ctx, service.ID)
}

// Disown leaves a service that this holder disabled as it is, but with a plain reason, which claims nothing.
func Disown(ctx context.Context, client *nova.Client, namespace, host string, holder hypervisorv1.Holder, why string) error {
	service, err := client.Service(ctx, host)
	if errors.Is(err, nova.ErrNotFound) {
		return nil
	}
	if err != nil || !DisabledBy(service, namespace, holder) {
		return err
	}
	return client.DisableService(ctx, service.ID, fit(storable(why)))
}

// DisabledBy reports whether a service bears a holder's mark.
func DisabledBy(service nova.Service, namespace string, holder hypervisorv1.Holder) bool {
	marked, ok := MarkedBy(service, namespace)
	return ok && same(marked, holder)
}

// Rebuild makes a ledger from the marks on Nova's services.
func Rebuild(services []nova.Service, namespace string, now time.Time) *hypervisorv1.Ledger {
	ledger := &hypervisorv1.Ledger{}
	for _, service := range services {
		if holder, ok := MarkedBy(service, namespace); ok {
			ledger.Holds = append(ledger.Holds, hypervisorv1.Hold{Host: service.Host, Holder: holder, StartTime: metav1.NewTime(now)})
		}
	}
	slices.SortFunc(ledger.Holds, func(a, b hypervisorv1.Hold) int { return strings.Compare(a.Host, b.Host) })
	return ledger
}

// Mark is the reason with which a holder disables a service, in a form that Nova can store.
func Mark(namespace string, holder hypervisorv1.Holder, why string) string {
	holder.Name = shorten(holder.Name)
	return fit(holder.Mark(namespace, storable(why)))
}

func fit(reason string) string {
	runes := []rune(reason)
	return string(runes[:min(len(runes), maxReasonLength)])
}

// storable also blanks what Nova's three-byte UTF-8 columns would refuse, such as emoji.
func storable(text string) string {
	return plaintext.Line(strings.Map(func(r rune) rune {
		if r > '\uffff' {
			return ' '
		}
		return r
	}, text))
}

// MarkedBy returns the holder whose mark a service bears.
func MarkedBy(service nova.Service, namespace string) (hypervisorv1.Holder, bool) {
	holder, marked := hypervisorv1.ParseMark(namespace, service.DisabledReason)
	return holder, marked && !service.Enabled
}

// same also recognizes a holder by the shortened name that a rebuilt ledger has for it.
func same(a, b hypervisorv1.Holder) bool {
	return a.Kind == b.Kind && shorten(a.Name) == shorten(b.Name)
}

func shorten(name string) string {
	if len(name) > maxNameLength {
		return names.Unique(name)
	}
	return name
}
