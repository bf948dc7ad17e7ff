package rollout

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
)

// budget counts the hosts that are out of service, overall and in each topology domain.
type budget struct {
	domainsOf map[*member][]*domain
}

// domain is a set of hosts with a limit.
type domain struct {
	// name describes the limit to a person.
	name     string
	limit    intstr.IntOrString
	selected int
	out      []string
	// refusal is worked out once for all of the domain's hosts.
	refusal *obstacle
}

func newBudget(spec *hypervisorv1.HypervisorRolloutSpec, members []*member) *budget {
	b := &budget{domainsOf: map[*member][]*domain{}}
	domains := map[string]*domain{}
	join := func(m *member, name string, limit intstr.IntOrString) {
		if domains[name] == nil {
			domains[name] = &domain{name: name, limit: limit}
		}
		d := domains[name]
		b.domainsOf[m] = append(b.domainsOf[m], d)
		if m.selected {
			d.selected++
		}
		if m.out {
			d.out = append(d.out, m.host)
		}
	}
	for _, m := range members {
		if m.selected {
			join(m, "maxUnavailable", ptr.Deref(spec.MaxUnavailable, intstr.FromInt32(1)))
		}
		for _, limit := range spec.Topology {
			join(m, fmt.Sprintf("maxUnavailable for %s=%s", limit.Key, m.labels[limit.Key]), limit.MaxUnavailable)
		}
	}
	return b
}

// admit always accepts a host that is out of service already, since taking it costs nothing.
func (b *budget) admit(m *member) *obstacle {
	const named = 5
	if m.out {
		return nil
	}
	for _, d := range b.domainsOf[m] {
		// The CRD admits only limits that scale.
		if limit, _ := intstr.GetScaledValueFromIntOrPercent(&d.limit, d.selected, true); len(d.out) >= limit {
			if d.refusal == nil {
				d.refusal = obstruct(hypervisorv1.ReasonBudgetExhausted,
					"%s is %d, and hosts are out of service (%s): return one, take it out of the selector, or raise the limit",
					d.name, limit, strings.Join(d.out[:min(len(d.out), named)], ", "))
			}
			return d.refusal
		}
	}
	return nil
}

func (b *budget) take(m *member) {
	if m.out {
		return
	}
	for _, d := range b.domainsOf[m] {
		d.out, d.refusal = append(d.out, m.host), nil
	}
}

func (b *budget) giveBack(m *member) {
	for _, d := range b.domainsOf[m] {
		d.out, d.refusal = slices.DeleteFunc(d.out, func(host string) bool { return host == m.host }), nil
	}
}
