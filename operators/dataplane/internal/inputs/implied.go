package inputs

import (
	"context"
	"slices"
	"strings"

	v1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	"github.com/rackyard/rackyard/operators/dataplane/internal/record"
)

const (
	novaService = "nova"
	cephService = "ceph-client"
)

var defaultServices = []string{"configure-network", "validate-network", "install-os", "configure-os", "run-os"}

// prerequisites pairs an implied service with one that must come before it: bootstrap
// installs the packages that the rest use, and libvirt makes a group that nova's user joins.
var prerequisites = []struct{ of, needs string }{{defaultServices[0], "bootstrap"}, {novaService, "libvirt"}}

func (l *Loader) ownServices(ctx context.Context, listed []string, settings v1.NodeSettings, known record.Record) (all, added []string) {
	return withPrerequisites(listed, settings, known, func(service string) string { return l.serviceType(ctx, service) })
}

// withPrerequisites returns a host's services, and which of them are prerequisites.
// A host that was deployed without one does not get it now.
func withPrerequisites(listed []string, settings v1.NodeSettings, known record.Record, typeOf func(service string) string) (all, added []string) {
	all = serviceNames(listed, settings)
	for _, p := range prerequisites {
		at := slices.Index(all, p.of)
		switch {
		case at < 0, slices.Contains(listed, p.of):
		case slices.ContainsFunc(all, func(service string) bool { return service == p.needs || typeOf(service) == p.needs }):
		case known.Deployed && known.Knows(p.of) && !known.Knows(p.needs):
		default:
			all, added = slices.Insert(all, at, p.needs), append(added, p.needs)
		}
	}
	return all, added
}

// serviceNames returns the listed services, and those that settings imply.
func serviceNames(listed []string, settings v1.NodeSettings) []string {
	if listed == nil {
		listed = defaultServices
	}
	all := slices.Clone(listed)
	imply := func(service string, implied bool) {
		if implied && !slices.Contains(all, service) {
			all = append(all, service)
		}
	}
	imply(cephService, slices.ContainsFunc(settings.ExtraMounts, func(m v1.ExtraMount) bool { return strings.EqualFold(m.ExtraVolType, "Ceph") }))
	imply(novaService, settings.Nova != nil && (settings.Nova.Deploy == nil || *settings.Nova.Deploy))
	return all
}
