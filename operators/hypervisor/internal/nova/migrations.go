package nova

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// The values of Migration.Type.
const (
	TypeLive       = "live-migration"
	TypeCold       = "migration"
	TypeResize     = "resize"
	TypeEvacuation = "evacuation"
)

// The values of Migration.Status that the operator tells apart.
const (
	MigrationAccepted  = "accepted"
	MigrationQueued    = "queued"
	MigrationPreparing = "preparing"
	MigrationRunning   = "running"
	// MigrationPreMigrating is an evacuation or cold migration that has its destination.
	MigrationPreMigrating = "pre-migrating"
	// MigrationFinished is not the end: the cold migration or resize awaits confirmation.
	MigrationFinished = "finished"
	// MigrationDone is an evacuation whose source has not yet restarted and cleaned up.
	MigrationDone      = "done"
	MigrationCompleted = "completed"
	MigrationConfirmed = "confirmed"
	MigrationReverted  = "reverted"
	MigrationCancelled = "cancelled"
	MigrationFailed    = "failed"
	MigrationError     = "error"
)

// Migration is Nova's record of one move.
type Migration struct {
	ID                           int
	UUID, ServerID, Type, Status string
	// Source and Destination are service names. Destination is empty until the move is scheduled.
	Source, Destination string
	// UserID and ProjectID say who asked for the move.
	UserID, ProjectID string
	Created, Updated  time.Time
}

// Succeeded reports whether the server has moved for good.
func (m Migration) Succeeded() bool {
	return m.Status == MigrationCompleted || m.Status == MigrationConfirmed || m.Status == MigrationDone
}

// Failed reports whether the move ended without moving the server.
func (m Migration) Failed() bool {
	return m.Status == MigrationError || m.Status == MigrationFailed || m.Status == MigrationCancelled || m.Status == MigrationReverted
}

// InProgress reports whether the move has yet to end. An unknown status counts as in progress.
func (m Migration) InProgress() bool { return !m.Succeeded() && !m.Failed() }

type wireMigration struct {
	ID           int
	UUID, Status string
	ServerID     string    `json:"instance_uuid"`
	Type         string    `json:"migration_type"`
	Source       string    `json:"source_compute"`
	Destination  string    `json:"dest_compute"`
	UserID       string    `json:"user_id"`
	ProjectID    string    `json:"project_id"`
	Created      timestamp `json:"created_at"`
	Updated      timestamp `json:"updated_at"`
}

func (w wireMigration) migration() Migration {
	return Migration{
		ID: w.ID, UUID: w.UUID, ServerID: w.ServerID, Type: w.Type, Status: w.Status,
		Source: w.Source, Destination: w.Destination, UserID: w.UserID, ProjectID: w.ProjectID,
		Created: w.Created.Time, Updated: cmp.Or(w.Updated.Time, w.Created.Time),
	}
}

// MigrationFilter narrows a listing. The zero value selects Nova's whole history.
type MigrationFilter struct {
	// Host matches the source or the destination.
	Host                           string
	Source, ServerID, Type, Status string
	// ChangedSince misses a record that has never been updated.
	ChangedSince time.Time
}

// Migrations lists moves, newest first. Those of deleted servers are not listed.
// For a host whose cell is down it fails with IsCellDown, unless it is asked only for changes.
func (c *Client) Migrations(ctx context.Context, filter MigrationFilter) ([]Migration, error) {
	q := query{
		"host": filter.Host, "source_compute": filter.Source, "instance_uuid": filter.ServerID,
		"migration_type": filter.Type, "status": filter.Status, "changes-since": since(filter.ChangedSince),
	}
	const op = "listing migrations"
	migrations, err := list(ctx, c.compute, op, "os-migrations", q, "migrations", wireMigration.migration)
	if host := cmp.Or(filter.Host, filter.Source); err == nil && len(migrations) == 0 && host != "" && filter.ChangedSince.IsZero() {
		err = c.confirmEmpty(ctx, op, host)
	}
	return migrations, err
}

// Progress is how far a live migration has come, in bytes. All counts are 0 until the copy has begun.
// The source saves them every few seconds, and what remains grows again when the guest writes.
type Progress struct {
	// MigrationID is the Migration.ID.
	MigrationID     int    `json:"id"`
	Status          string `json:"status"`
	MemoryTotal     int64  `json:"memory_total_bytes"`
	MemoryRemaining int64  `json:"memory_remaining_bytes"`
	DiskTotal       int64  `json:"disk_total_bytes"`
	DiskRemaining   int64  `json:"disk_remaining_bytes"`
}

// Total is the size of memory and disks together.
func (p Progress) Total() int64 { return p.MemoryTotal + p.DiskTotal }

// Remaining is what is left to copy of memory and disks together.
func (p Progress) Remaining() int64 { return p.MemoryRemaining + p.DiskRemaining }

// Progress reads how far one live migration has come. It is the zero value if that is not under way.
func (c *Client) Progress(ctx context.Context, serverID string, migrationID int) (Progress, error) {
	// A server can have several, since the record of one whose source died may never end.
	all, err := get[[]Progress](ctx, c.compute, "reading the progress of server "+serverID, at("servers", serverID, "migrations"), "migrations")
	if i := slices.IndexFunc(all, func(p Progress) bool { return p.MigrationID == migrationID }); i >= 0 {
		return all[i], nil
	}
	return Progress{}, err
}

// The values of Action.Name for moves.
const (
	ActionLiveMigration = "live-migration"
	ActionMigrate       = "migrate"
	ActionResize        = "resize"
	ActionEvacuate      = "evacuate"
)

// Action is one request in a server's history. Nova records it before it answers the request,
// so unlike a Migration it shows at once whether a call with an unknown outcome arrived.
type Action struct {
	RequestID, Name   string
	UserID, ProjectID string
	Started           time.Time
	// Message is "Error" once a step has failed.
	Message string
	// Events is filled only by Client.Action.
	Events []Event
}

// Event is one step of an action.
type Event struct {
	Name string `json:"event"`
	// Result is "Success", "Error", or empty while the step runs.
	Result string `json:"result"`
	// Details explains an error, such as "No valid host was found."
	Details string `json:"details"`
}

// Failure returns why the action failed, or "" if no step has.
func (a Action) Failure() string {
	var step string
	for _, event := range slices.Backward(a.Events) { // Oldest first: the first failure is the cause.
		if event.Result != "Error" {
			continue
		}
		if event.Details != "" {
			return oneLine(event.Details)
		}
		step = cmp.Or(step, event.Name+" failed")
	}
	return cmp.Or(step, a.Message)
}

type wireAction struct {
	Action, Message string
	RequestID       string    `json:"request_id"`
	UserID          string    `json:"user_id"`
	ProjectID       string    `json:"project_id"`
	Started         timestamp `json:"start_time"`
	Events          []Event
}

func (w wireAction) action() Action {
	return Action{
		RequestID: w.RequestID, Name: w.Action, UserID: w.UserID, ProjectID: w.ProjectID,
		Started: w.Started.Time, Message: w.Message, Events: w.Events,
	}
}

// Actions lists a server's history, newest first and without events. changedSince may be zero.
func (c *Client) Actions(ctx context.Context, serverID string, changedSince time.Time) ([]Action, error) {
	path, q := at("servers", serverID, "os-instance-actions"), query{"changes-since": since(changedSince)}
	return list(ctx, c.compute, "listing the actions of server "+serverID, path, q, "instanceActions", wireAction.action)
}

// Action reads one action with its events.
func (c *Client) Action(ctx context.Context, serverID, requestID string) (Action, error) {
	path := at("servers", serverID, "os-instance-actions", requestID)
	wire, err := get[wireAction](ctx, c.compute, "reading an action of server "+serverID, path, "instanceAction")
	return wire.action(), err
}
