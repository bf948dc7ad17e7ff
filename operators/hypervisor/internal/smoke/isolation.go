package smoke

import (
	"context"
	"errors"
	"slices"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// tenantFilterKey is the metadata that the scheduler's AggregateMultiTenancyIsolation filter reads.
const tenantFilterKey = "filter_tenant_id"

// aggregate finds the project's smoke aggregate. Its ID is 0 if there is none.
func (t Test) aggregate(ctx context.Context) (nova.Aggregate, error) {
	name := namePrefix + "-" + t.Client.ProjectID()
	all, err := t.Client.Aggregates(ctx)
	if i := slices.IndexFunc(all, func(a nova.Aggregate) bool { return a.Name == name }); i >= 0 {
		return all[i], nil
	}
	return nova.Aggregate{Name: name}, err
}

// isolate reserves the host for the test's project.
func (t Test) isolate(ctx context.Context) error {
	aggregate, err := t.aggregate(ctx)
	if err == nil && aggregate.ID == 0 {
		aggregate, err = t.Client.EnsureAggregate(ctx, aggregate.Name, "")
	}
	if err != nil {
		return err
	}
	if project := t.Client.ProjectID(); aggregate.Metadata[tenantFilterKey] != project {
		if err := t.Client.SetAggregateMetadata(ctx, aggregate.ID, map[string]string{tenantFilterKey: project}); err != nil {
			return err
		}
	}
	if slices.Contains(aggregate.Hosts, t.Host) {
		return nil
	}
	return t.Client.AddAggregateHost(ctx, aggregate.ID, t.Host)
}

// Cleanup disables the host, deletes the server and ends the isolation. It must be repeated
// until it is done, needs no Spec, and is safe at any point of a test.
func (t Test) Cleanup(ctx context.Context) (done bool, err error) {
	service, err := t.Client.Service(ctx, t.Host)
	if err != nil && !errors.Is(err, nova.ErrNotFound) {
		return false, err
	}
	if service.Open() {
		if err := t.Client.DisableService(ctx, service.ID, t.DisabledReason); err != nil {
			return false, err
		}
	}

	servers, err := t.servers(ctx)
	if err != nil {
		return false, err
	}
	for _, server := range servers {
		// A host that died never finishes a deletion, but Nova does if it is asked again.
		if server.TaskState != nova.TaskDeleting || !service.Up {
			err = errors.Join(err, t.Client.DeleteServer(ctx, server.ID))
		}
	}
	if len(servers) > 0 {
		return false, err
	}

	aggregate, err := t.aggregate(ctx)
	if err == nil && slices.Contains(aggregate.Hosts, t.Host) {
		err = t.Client.RemoveAggregateHost(ctx, aggregate.ID, t.Host)
	}
	return err == nil, err
}
