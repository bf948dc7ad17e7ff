package nova

import (
	"context"
	"net/http"
	"strconv"
)

// LiveMigrate asks for a live migration to host, or to the scheduler's choice if host is empty.
// Nova accepts before it schedules: the outcome shows only in Migrations and Action.
func (c *Client) LiveMigrate(ctx context.Context, serverID, host string) error {
	type request struct {
		Host           *string `json:"host"`
		BlockMigration string  `json:"block_migration"`
	}
	body := request{BlockMigration: "auto"}
	if host != "" {
		body.Host = &host
	}
	return act(ctx, c, "live-migrating", serverID, "os-migrateLive", &body)
}

// destination is the body of an action that may name a host, which the scheduler still validates.
type destination struct {
	Host string `json:"host,omitempty"`
}

// ColdMigrate asks for a cold migration, which stops at StatusVerifyResize. The host may be empty.
func (c *Client) ColdMigrate(ctx context.Context, serverID, host string) error {
	if host == "" {
		return act[destination](ctx, c, "cold-migrating", serverID, "migrate", nil)
	}
	return act(ctx, c, "cold-migrating", serverID, "migrate", &destination{host})
}

// Evacuate rebuilds a server of a host that is down. The destination host may be empty.
// A stopped server stays stopped, and any other ends running.
func (c *Client) Evacuate(ctx context.Context, serverID, host string) error {
	// From 2.95 Nova boots the guest and then cuts its power.
	body := map[string]destination{"evacuate": {host}}
	return c.compute.pinned("2.93").call(ctx, "evacuating server "+serverID, http.MethodPost, at("servers", serverID, "action"), body, nil)
}

// ResetToError declares a server broken, which is the only way to evacuate one that is paused.
func (c *Client) ResetToError(ctx context.Context, serverID string) error {
	type request struct {
		State string `json:"state"`
	}
	return act(ctx, c, "resetting", serverID, "os-resetState", &request{"error"})
}

// ConfirmResize ends a cold migration, and frees the source.
func (c *Client) ConfirmResize(ctx context.Context, serverID string) error {
	return act[struct{}](ctx, c, "confirming the move of", serverID, "confirmResize", nil)
}

// StopServer shuts a server down.
func (c *Client) StopServer(ctx context.Context, serverID string) error {
	return act[struct{}](ctx, c, "stopping", serverID, "os-stop", nil)
}

// StartServer starts a stopped server.
func (c *Client) StartServer(ctx context.Context, serverID string) error {
	return act[struct{}](ctx, c, "starting", serverID, "os-start", nil)
}

// PauseServer freezes a running server.
func (c *Client) PauseServer(ctx context.Context, serverID string) error {
	return act[struct{}](ctx, c, "pausing", serverID, "pause", nil)
}

func act[T any](ctx context.Context, c *Client, verb, serverID, action string, arguments *T) error {
	body := map[string]*T{action: arguments}
	return c.compute.call(ctx, verb+" server "+serverID, http.MethodPost, at("servers", serverID, "action"), body, nil)
}

// AbortMigration cancels a queued or running live migration, given its Migration.ID.
// One that has ended, or is not yet queued, is ErrConflict or ErrRejected.
func (c *Client) AbortMigration(ctx context.Context, serverID string, migrationID int) error {
	path := at("servers", serverID, "migrations", strconv.Itoa(migrationID))
	return c.compute.call(ctx, "aborting the migration of server "+serverID, http.MethodDelete, path, nil, nil)
}

// ForceComplete ends a running live migration by post-copy, or else by pausing the guest until it is copied.
// It is ErrConflict unless the server is active and migrating, and ErrRejected unless the migration is running.
func (c *Client) ForceComplete(ctx context.Context, serverID string, migrationID int) error {
	path := at("servers", serverID, "migrations", strconv.Itoa(migrationID), "action")
	body := map[string]*struct{}{"force_complete": nil}
	return c.compute.call(ctx, "forcing the migration of server "+serverID+" to complete", http.MethodPost, path, body, nil)
}
