package poll

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

// View is what an object last saw of MAAS.
type View struct {
	// Servers is by system ID. A zero Server is one that the key could not see.
	Servers map[string]maas.Server
	// Records is by name. A zero Record is one that did not exist.
	Records map[string]maas.Record
	// Zones is nil if they are of no interest.
	Zones []string
	// Urgent is true while a server is expected to change.
	Urgent bool
	// Blind is true if MAAS did not answer. Any answer is then news.
	Blind bool
}

func (v View) empty() bool { return len(v.Servers)+len(v.Records)+len(v.Zones) == 0 && !v.Blind }

// read fetches all that the watches have in view, in one call for each kind of thing.
func read(ctx context.Context, api *maas.Client, watches []*watch) (current View, err error) {
	ids, domains, zones := map[string]bool{}, map[string][]string{}, false
	for _, w := range watches {
		for id := range w.view.Servers {
			ids[id] = true
		}
		for name := range w.view.Records {
			_, domain, _ := strings.Cut(name, ".")
			domains[domain] = append(domains[domain], name)
		}
		zones = zones || w.view.Zones != nil || w.view.Blind
	}

	if current.Servers, err = api.Servers(ctx, slices.Sorted(maps.Keys(ids))); err != nil {
		return View{}, err
	}
	current.Records = map[string]maas.Record{}
	for domain, names := range domains {
		records, err := api.Records(ctx, domain, names...)
		if err != nil && !errors.Is(err, maas.ErrNotFound) {
			return View{}, err
		}
		maps.Copy(current.Records, records)
	}
	if zones {
		current.Zones, err = api.Zones(ctx)
	}
	return current, err
}

func (v View) contradicts(seen View) bool {
	for id, server := range seen.Servers {
		if !reflect.DeepEqual(essence(server), essence(v.Servers[id])) {
			return true
		}
	}
	for name, record := range seen.Records {
		if !reflect.DeepEqual(record, v.Records[name]) {
			return true
		}
	}
	return seen.Blind || (seen.Zones != nil && !slices.Equal(seen.Zones, v.Zones))
}

// essence drops what changes without meaning anything: the latest line of the event log, and
// the order of addresses, which MAAS does not fix.
func essence(s maas.Server) maas.Server {
	s.StatusMessage, s.Interfaces = "", nil
	s.IPAddresses = slices.Sorted(slices.Values(s.IPAddresses))
	return s
}
