package keystone

import (
	"context"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"
)

// serviceAccountOptions exempt a user from rules meant for people. Without the
// last, pods that still try an old password would lock the new one out.
var serviceAccountOptions = map[users.Option]any{
	users.IgnoreChangePasswordUponFirstUse: true,
	users.IgnorePasswordExpiry:             true,
	users.IgnoreLockoutFailureAttempts:     true,
}

// user is an account and the project or domain that it administers.
type user struct {
	Account

	domainID string
	adminOf  roles.AssignOpts
}

// planUser returns the user's ID, if it exists, and the update that it needs.
func (c *session) planUser(ctx context.Context, want Registration, u user) (string, []change, error) {
	found, err := list(ctx, users.List(c.admin, users.ListOpts{Name: u.Name, DomainID: u.domainID}), users.ExtractUsers)
	if err != nil || len(found) == 0 {
		return "", nil, failed(err, "finding user %q", u.Name)
	}
	existing := found[0]

	err = createToken(ctx, c.anonymous, &tokens.AuthOptions{UserID: existing.ID, Password: u.Password}).Err
	lockedOut := gophercloud.ResponseCodeIs(err, http.StatusUnauthorized)
	if err != nil && !lockedOut {
		return "", nil, failed(err, "checking the password of user %q", u.Name)
	}
	// With a default project, the domain's administrator may get a token that can't manage the domain.
	strayProject := u.adminOf.DomainID != "" && existing.DefaultProjectID != ""

	owned := want.owns(existing.Description)
	if lockedOut && !owned {
		return "", nil, conflict(existing.Description, "user %q has another password", u.Name)
	}
	if !owned || !lockedOut && !strayProject && existing.Description == want.mark() {
		return existing.ID, nil, nil
	}

	update := users.UpdateOpts{Description: new(want.mark()), Enabled: new(true), Options: serviceAccountOptions}
	if lockedOut {
		update.Password = u.Password
	}
	if strayProject {
		update.Extra = map[string]any{"default_project_id": nil}
	}
	return existing.ID, []change{func() error {
		return failed(users.Update(ctx, c.admin, existing.ID, update).Err, "updating user %q", u.Name)
	}}, nil
}

// ensureAdmin creates the user if it has no ID yet, and grants it its role.
func (c *session) ensureAdmin(ctx context.Context, want Registration, u user, id, roleID string) error {
	if id == "" {
		created, err := users.Create(ctx, c.admin, users.CreateOpts{
			Name: u.Name, Password: u.Password, DomainID: u.domainID, Description: want.mark(), Options: serviceAccountOptions,
		}).Extract()
		if err != nil {
			return failed(err, "creating user %q", u.Name)
		}
		id = created.ID
	}
	grant := u.adminOf
	grant.UserID = id
	held, err := list(ctx, roles.ListAssignments(c.admin, roles.ListAssignmentsOpts{
		UserID: id, RoleID: roleID, ScopeDomainID: grant.DomainID, ScopeProjectID: grant.ProjectID,
	}), roles.ExtractRoleAssignments)
	if err == nil && len(held) == 0 {
		err = roles.Assign(ctx, c.admin, roleID, grant).Err
	}
	return failed(err, "granting role %q to user %q", adminRole, u.Name)
}
