package openstack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/endpoints"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/services"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"golang.org/x/sync/errgroup"

	"github.com/rackyard/rackyard/e2e/internal/lab"
	"github.com/rackyard/rackyard/internal/toolchain"
)

// dataRevision must rise whenever initialize comes to leave something else behind.
const dataRevision = "2"

// restoreData gives a new lab a copy of the initialised databases and keys, which are made once per user.
func restoreData(ctx context.Context, l *lab.Lab) error {
	data, restored := statePath(l, "data"), statePath(l, "restored")
	if _, err := os.Stat(restored); err == nil {
		return nil
	}
	name := "openstack-data-" + lab.Digest(dataRevision, filepath.Base(Rootfs.Dir(l)), CloudsYAML(l), DatabaseURL(l, ""), TransportURL(l))
	cached, err := toolchain.Once(name, "initialising OpenStack's databases", func(dir string) error {
		if err := initialize(ctx, l); err != nil {
			return err
		}
		return replace(ctx, l, dir, data)
	})
	if err != nil {
		return err
	}
	if err := replace(ctx, l, data, cached); err != nil {
		return err
	}
	return os.WriteFile(restored, nil, 0o644)
}

func replace(ctx context.Context, l *lab.Lab, target, source string) error {
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	_, err := l.Exec(ctx, "cp", "--archive", source, target)
	return err
}

func initialize(ctx context.Context, l *lab.Lab) error {
	// A failed attempt may have left these running; if it did not, there is nothing to kill.
	_, _ = l.Kill(ctx, "keystone"), l.Kill(ctx, databaseProcess)
	if err := createDatabases(ctx, l); err != nil {
		return err
	}
	owner := " --keystone-user=root --keystone-group=root"
	group, groupCtx := errgroup.WithContext(ctx)
	for program, commands := range map[string][]string{
		"keystone-manage": {
			"db_sync", "fernet_setup" + owner, "credential_setup" + owner,
			fmt.Sprintf("bootstrap --bootstrap-password=%s --bootstrap-region-id=%s --bootstrap-public-url=%s --bootstrap-internal-url=%[3]s", Password, Region, AuthURL(l)),
		},
		"nova-manage":       {"api_db sync", "cell_v2 map_cell0", "cell_v2 create_cell --name=cell1", "db sync"},
		"placement-manage":  {"db sync"},
		"glance-manage":     {"db_sync"},
		"neutron-db-manage": {"upgrade heads"},
	} {
		group.Go(func() error { return manage(groupCtx, l, program, commands) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := l.Run(ctx, keystone(l)); err != nil {
		return err
	}
	return errors.Join(seedIdentity(ctx, l), l.Kill(ctx, "keystone"), l.Stop(ctx, databaseProcess))
}

func createDatabases(ctx context.Context, l *lab.Lab) error {
	if err := errors.Join(os.RemoveAll(statePath(l, "data")), os.Mkdir(statePath(l, "data"), 0o755)); err != nil {
		return err
	}
	if err := l.Logged("mariadb-install", Command(ctx, l, "mariadb-install-db", "--defaults-file=/srv/etc/mariadb.cnf", "--skip-test-db")); err != nil {
		return err
	}
	if err := l.Run(ctx, database(l)); err != nil {
		return err
	}
	for _, name := range []string{"keystone", "placement", "glance", "neutron", "nova", "nova_api", "nova_cell0"} {
		if err := CreateDatabase(ctx, l, name); err != nil {
			return err
		}
	}
	_, err := SQL(ctx, l, fmt.Sprintf("GRANT ALL ON *.* TO '%s'@'%%' IDENTIFIED BY '%s' WITH GRANT OPTION", User, Password))
	return err
}

func manage(ctx context.Context, l *lab.Lab, program string, commands []string) error {
	project, _, _ := strings.Cut(program, "-")
	for _, command := range commands {
		args := append([]string{program, "--config-file=/srv/etc/" + project + ".conf"}, strings.Fields(command)...)
		if err := l.Logged(program, Command(ctx, l, args...)); err != nil {
			return err
		}
	}
	return nil
}

func seedIdentity(ctx context.Context, l *lab.Lab) error {
	provider, err := Admin.Authenticate(ctx, l)
	if err != nil {
		return err
	}
	identity, err := openstack.NewIdentityV3(provider, gophercloud.EndpointOpts{})
	if err != nil {
		return err
	}
	return errors.Join(
		register(ctx, identity, "nova", "compute", endpoint(l, novaPort)+"/v2.1"),
		register(ctx, identity, "placement", "placement", endpoint(l, placementPort)),
		register(ctx, identity, "glance", "image", endpoint(l, glancePort)),
		register(ctx, identity, "neutron", "network", endpoint(l, neutronPort)),
		grant(ctx, identity, "services", "service", "admin"),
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

// grant gives a user a role in a project, and makes both if need be.
func grant(ctx context.Context, identity *gophercloud.ServiceClient, userName, projectName, roleName string) error {
	err := errors.Join(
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

// seed adds the flavor and the image.
func (c *Cloud) seed(ctx context.Context) error {
	// This Neutron fails to list ports until it has listed networks once.
	if _, err := networks.List(c.Network, nil).AllPages(ctx); err != nil {
		return err
	}
	flavor := flavors.CreateOpts{ID: Flavor, Name: Flavor, VCPUs: 1, RAM: 512, Disk: new(1)}
	image := images.CreateOpts{ID: imageID, Name: Image, DiskFormat: "raw", ContainerFormat: "bare", Visibility: new(images.ImageVisibilityPublic)}
	return errors.Join(
		ignore(http.StatusConflict, flavors.Create(ctx, c.Compute, flavor).Err),
		ignore(http.StatusConflict, images.Create(ctx, c.Images, image).Err),
		ignore(http.StatusConflict, imagedata.Upload(ctx, c.Images, imageID, bytes.NewReader(make([]byte, 1024))).Err))
}
