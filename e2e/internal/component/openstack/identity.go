package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/endpoints"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/services"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

func seedIdentity(ctx context.Context, l *lab.Lab) error {
	provider, err := Admin.Authenticate(ctx, l)
	if err != nil {
		return err
	}
	identity, err := openstack.NewIdentityV3(provider, gophercloud.EndpointOpts{})
	if err != nil {
		return err
	}
	if l.HasGuests() {
		err = register(ctx, identity, "cinder", "volumev3", endpoint(l, cinderPort)+"/v3")
	}
	return errors.Join(err,
		register(ctx, identity, "nova", "compute", endpoint(l, novaPort)+"/v2.1"),
		register(ctx, identity, "placement", "placement", endpoint(l, placementPort)),
		register(ctx, identity, "glance", "image", endpoint(l, glancePort)),
		register(ctx, identity, "neutron", "network", endpoint(l, neutronPort)),
		grant(ctx, identity, "services", "service", "admin"),
		grant(ctx, identity, "services", "service", "service"),
		grant(ctx, identity, Operator.User, Operator.Project, "admin"),
		grant(ctx, identity, Operator.User, Operator.Project, "service"),
		grant(ctx, identity, Tenant.User, Tenant.Project, "admin"),
		grant(ctx, identity, Member.User, Member.Project, "member"))
}

func register(ctx context.Context, identity *gophercloud.ServiceClient, name, serviceType, url string) error {
	service, err := services.Create(ctx, identity, services.CreateOpts{Name: name, Type: serviceType}).Extract()
	if err != nil {
		return err
	}
	for _, availability := range []gophercloud.Availability{gophercloud.AvailabilityPublic, gophercloud.AvailabilityInternal} {
		options := endpoints.CreateOpts{Name: name, Availability: availability, Region: Region, URL: url, ServiceID: service.ID}
		if err := endpoints.Create(ctx, identity, options).Err; err != nil {
			return err
		}
	}
	return nil
}

// grant gives a user a role in a project, and makes all three if need be.
func grant(ctx context.Context, identity *gophercloud.ServiceClient, userName, projectName, roleName string) error {
	err := errors.Join(
		ignore(http.StatusConflict, roles.Create(ctx, identity, roles.CreateOpts{Name: roleName}).Err),
		ignore(http.StatusConflict, users.Create(ctx, identity, users.CreateOpts{Name: userName, Password: Password, DomainID: "default"}).Err),
		ignore(http.StatusConflict, projects.Create(ctx, identity, projects.CreateOpts{Name: projectName, DomainID: "default"}).Err))
	if err != nil {
		return err
	}
	user, userErr := list(ctx, users.List(identity, users.ListOpts{Name: userName}), users.ExtractUsers)
	project, projectErr := list(ctx, projects.List(identity, projects.ListOpts{Name: projectName}), projects.ExtractProjects)
	role, roleErr := list(ctx, roles.List(identity, roles.ListOpts{Name: roleName}), roles.ExtractRoles)
	if err := errors.Join(userErr, projectErr, roleErr); err != nil {
		return err
	}
	if len(user) != 1 || len(project) != 1 || len(role) != 1 {
		return fmt.Errorf("cannot find exactly one user %s, project %s and role %s", userName, projectName, roleName)
	}
	return roles.Assign(ctx, identity, role[0].ID, roles.AssignOpts{UserID: user[0].ID, ProjectID: project[0].ID}).Err
}
