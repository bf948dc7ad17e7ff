package move

import (
	"context"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// Unconfirmed returns the record of the resize or cold migration that a server has awaiting confirmation, or nil.
func Unconfirmed(ctx context.Context, client *nova.Client, serverID string) (*nova.Migration, error) {
	records, err := client.Migrations(ctx, nova.MigrationFilter{ServerID: serverID, Status: nova.MigrationFinished})
	return newestByServer(records)[serverID], err
}

// Ours reports whether a record is that of a cold migration which the Fleet's user asked for. We never resize.
func Ours(client *nova.Client, record *nova.Migration) bool {
	return record.Type == nova.TypeCold && record.UserID == client.UserID() && record.ProjectID == client.ProjectID()
}

// Confirm ends a cold migration that no entry lists as an attempt.
func (t *Tracker) Confirm(ctx context.Context, serverID string) error {
	return tolerateLate(t.cloud.Nova.ConfirmResize(ctx, serverID))
}
