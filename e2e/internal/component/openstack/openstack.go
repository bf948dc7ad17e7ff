// Package openstack runs a real Keystone, Nova, Placement, Glance, Neutron, MariaDB and RabbitMQ
// from Debian's packages. Only the hypervisor below nova-compute is fake. The cloud starts with
// no compute host: each test and demo step adds a Zone of its own.
package openstack

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/rackyard/rackyard/e2e/internal/debian"
	"github.com/rackyard/rackyard/e2e/internal/lab"
	"github.com/rackyard/rackyard/e2e/internal/sandbox"
)

const (
	// Password is that of every account of this throw-away cloud.
	Password = "lab"
	// User administers MariaDB and RabbitMQ.
	User = "openstack"
	// Region is its only region.
	Region = "RegionOne"
	// Flavor has 1 vCPU, 512 MiB and 1 GiB of disk. Its name is also its ID.
	Flavor = "tiny"
	// Image is the name of the only image. There is no network: boot servers with none.
	Image = "cirros"
	// ServiceDownTime is how long after its last heartbeat Nova calls a host down.
	ServiceDownTime = 40 * time.Second

	imageID = "c1aa0500-0000-4000-8000-000000000001"
)

// Login is an entry of the cloud's clouds.yaml.
type Login struct{ Cloud, User, Project string }

// The logins. Tenant is the administrator in the project that owns the tests' servers.
var (
	Admin  = Login{Cloud: "openstack", User: "admin", Project: "admin"}
	Tenant = Login{Cloud: "tenant", User: "admin", Project: "demo"}
	Member = Login{Cloud: "member", User: "demo", Project: "demo"}
)

// Rootfs holds the services and their clients, and Heat.
var Rootfs = debian.Rootfs{Name: "openstack", Packages: []string{
	"mariadb-server", "python3-pymysql", "rabbitmq-server", "uwsgi-core", "uwsgi-plugin-python3", "ca-certificates",
	"python3-keystone", "python3-placement", "placement-common", "python3-nova", "nova-common",
	"python3-glance", "glance-common", "python3-neutron", "neutron-common",
	"heat-api", "heat-api-cfn", "heat-engine",
	"python3-openstackclient", "python3-heatclient", "python3-osc-placement",
}}

// Component is the cloud. It also provides the `openstack` command, as the administrator unless told otherwise.
var Component = lab.Component{Name: "openstack", Only: lab.Full, Prepare: Rootfs.Build, Start: start}

//go:embed etc
var etc embed.FS

// AuthURL is Keystone's.
func AuthURL(l *lab.Lab) string { return endpoint(l, keystonePort) + "/v3" }

// BrokerAddress is RabbitMQ's host and port.
func BrokerAddress(l *lab.Lab) string { return net.JoinHostPort(l.Address(), strconv.Itoa(brokerPort)) }

// DatabaseAddress is MariaDB's host and port.
func DatabaseAddress(l *lab.Lab) string {
	return net.JoinHostPort(l.Address(), strconv.Itoa(databasePort))
}

// TransportURL is RabbitMQ's, as oslo.messaging spells it.
func TransportURL(l *lab.Lab) string {
	return fmt.Sprintf("rabbit://%s:%s@%s/", User, Password, BrokerAddress(l))
}

// DatabaseURL is that of a database in MariaDB, as SQLAlchemy spells it.
func DatabaseURL(l *lab.Lab, name string) string {
	return fmt.Sprintf("mysql+pymysql://%s:%s@%s/%s", User, Password, DatabaseAddress(l), name)
}

// CloudsYAML has an entry for each Login.
func CloudsYAML(l *lab.Lab) string {
	content, err := render(l, "clouds.yaml")
	if err != nil {
		panic(err) // The template is compiled in.
	}
	return string(content)
}

// CreateDatabase makes an empty database, unless it exists.
func CreateDatabase(ctx context.Context, l *lab.Lab, name string) error {
	_, err := SQL(ctx, l, "CREATE DATABASE IF NOT EXISTS `"+name+"`")
	return err
}

// SQL runs statements as MariaDB's root, and returns the rows with tabs between their columns.
func SQL(ctx context.Context, l *lab.Lab, statements string) (string, error) {
	return lab.Output(Command(ctx, l, "mariadb", "--no-defaults", "--socket=/srv/mariadb.sock", "--batch", "--skip-column-names", "--execute="+statements))
}

// Rabbitmqctl runs rabbitmqctl.
func Rabbitmqctl(ctx context.Context, l *lab.Lab, args ...string) (string, error) {
	return lab.Output(Command(ctx, l, append([]string{"/usr/lib/rabbitmq/bin/rabbitmqctl", "--node=" + brokerNode}, args...)...))
}

// Command prepares a program of Rootfs to run once, with the cloud's state at /srv.
func Command(ctx context.Context, l *lab.Lab, command ...string) *exec.Cmd {
	cmd := l.Command(ctx, "chroot", append([]string{Rootfs.Dir(l)}, command...)...)
	cmd.Env = environment
	return cmd
}

var environment = []string{"PATH=/usr/sbin:/usr/bin", "HOME=/srv", "LANG=C.UTF-8"}

// statePath is where the lab keeps what the services see below /srv.
func statePath(l *lab.Lab, elements ...string) string {
	return filepath.Join(l.Path("openstack"), filepath.Join(elements...))
}

func endpoint(l *lab.Lab, port int) string { return fmt.Sprintf("http://%s:%d", l.Address(), port) }

func render(l *lab.Lab, file string) ([]byte, error) {
	parsed, err := template.ParseFS(etc, "etc/"+file, "etc/common.tmpl")
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = parsed.Execute(&content, struct {
		Address, AuthURL, Database, TransportURL, User, Password string
		ServiceDownSeconds                                       float64
		Logins                                                   []Login
	}{
		l.Address(), AuthURL(l), DatabaseURL(l, ""), TransportURL(l), User, Password,
		ServiceDownTime.Seconds(), []Login{Admin, Tenant, Member},
	})
	return content.Bytes(), err
}

// furnish writes the configuration, and mounts it and the state in the root file system.
func furnish(l *lab.Lab) error {
	files, err := fs.ReadDir(etc, "etc")
	if err != nil {
		return err
	}
	for _, file := range files {
		content, err := render(l, file.Name())
		if err != nil {
			return err
		}
		// Written in place, since some of them are mounted.
		if err := errors.Join(os.MkdirAll(statePath(l, "etc"), 0o755), os.WriteFile(statePath(l, "etc", file.Name()), content, 0o644)); err != nil {
			return err
		}
	}
	for _, dir := range []string{"hosts", "images", "lock", "neutron", "nova", "rabbitmq", "tmp"} {
		if err := os.MkdirAll(statePath(l, dir), 0o755); err != nil {
			return err
		}
	}
	root := Rootfs.Dir(l)
	for target, source := range map[string]string{
		"/srv": statePath(l), "/tmp": statePath(l, "tmp"), "/var/log": l.Path("logs"), "/proc": "/proc", "/dev": "/dev",
		"/etc/hosts": statePath(l, "etc", "hosts"), "/etc/resolv.conf": "/etc/resolv.conf",
	} {
		if err := sandbox.Bind(source, root+target); err != nil {
			return err
		}
	}
	return provideClient(l)
}

// provideClient writes an `openstack` command that enters the lab by itself.
func provideClient(l *lab.Lab) error {
	script := strings.Join([]string{
		"#!/bin/sh",
		"export " + lab.DirVariable + "=" + lab.Quote(l.Dir),
		`export OS_CLIENT_CONFIG_FILE=/srv/etc/clouds.yaml OS_CLOUD="${OS_CLOUD:-` + Admin.Cloud + `}"`,
		"exec " + lab.Quote(l.Binary("lab")) + " exec chroot " + lab.Quote(Rootfs.Dir(l)) + ` /usr/bin/env HOME=/srv /usr/bin/openstack "$@"`,
		"",
	}, "\n")
	return errors.Join(
		lab.WriteFile(l.Binary("openstack"), []byte(script), 0o755),
		lab.WriteFile(l.Path("clouds.yaml"), []byte(CloudsYAML(l)), 0o600))
}
