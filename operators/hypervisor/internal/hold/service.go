package hold

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/names"
)

const (
	maxReasonLength = 255 // Nova's limit.
	maxNameLength   = 150 // What is left of that beside the longest kind and namespace.
)

var markPattern = regexp.MustCompile(`^rackyard (Eviction|HypervisorRollout|Failover|Onboarding) ([a-z0-9-]+)/([a-z0-9.-]+)(: |$)`)

// Disable keeps new servers off a host that the holder has, and returns the service as it then is.
// A service that someone else disabled keeps their reason, and so is never enabled by us.
func Disable(ctx context.Context, c *cloud.Cloud, host string, holder hypervisorv1.Holder, why string) (nova.Service, error) {
	current, err := owned(c.Fleet, host, holder)
	if err != nil {
		return nova.Service{}, err
	}
	service, err := c.Nova.Service(ctx, host)
	if err != nil {
		return service, err
	}
	inherited := current.TakenFrom != nil && DisabledBy(service, c.Fleet.Namespace, *current.TakenFrom)
	if !service.Enabled && !inherited {
		return service, nil
	}
	service.Enabled, service.DisabledReason = false, Mark(c.Fleet.Namespace, holder, why)
	return service, c.Nova.DisableService(ctx, service.ID, service.DisabledReason)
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
	runes := []rune(strings.Map(storable, why))
	return client.DisableService(ctx, service.ID, string(runes[:min(len(runes), maxReasonLength)]))
}

// DisabledBy reports whether a service bears a holder's mark.
func DisabledBy(service nova.Service, namespace string, holder hypervisorv1.Holder) bool {
	marked, ok := markOf(service, namespace)
	return ok && same(marked, holder)
}

// Rebuild makes a ledger from the marks on Nova's services.
func Rebuild(services []nova.Service, namespace string, now time.Time) *hypervisorv1.Ledger {
	ledger := &hypervisorv1.Ledger{}
	for _, service := range services {
		if holder, ok := markOf(service, namespace); ok {
			ledger.Holds = append(ledger.Holds, hypervisorv1.Hold{Host: service.Host, Holder: holder, Since: metav1.NewTime(now)})
		}
	}
	slices.SortFunc(ledger.Holds, func(a, b hypervisorv1.Hold) int { return strings.Compare(a.Host, b.Host) })
	return ledger
}

// Mark is the reason with which a holder disables a service.
func Mark(namespace string, holder hypervisorv1.Holder, why string) string {
	text := fmt.Sprintf("rackyard %s %s/%s", holder.Kind, namespace, shorten(holder.Name))
	if why = strings.Join(strings.Fields(strings.Map(storable, why)), " "); why != "" {
		text += ": " + why
	}
	runes := []rune(text)
	return string(runes[:min(len(runes), maxReasonLength)])
}

// storable blanks what Nova's three-byte UTF-8 columns would refuse, such as emoji.
func storable(r rune) rune {
	if r < ' ' || r > '\uffff' {
		return ' '
	}
	return r
}

func markOf(service nova.Service, namespace string) (hypervisorv1.Holder, bool) {
	match := markPattern.FindStringSubmatch(service.DisabledReason)
	if service.Enabled || match == nil || match[2] != namespace {
		return hypervisorv1.Holder{}, false
	}
	return hypervisorv1.Holder{Kind: hypervisorv1.HolderKind(match[1]), Name: match[3]}, true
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
