// Package heat provides what a Heat object needs in the lab: an image of
// Debian's Heat, and a database, a virtual host and a region of its own.
package heat

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/image"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Release is the OpenStack release that Debian's packages are of.
const Release = "Zed"

// Component gives the node the image.
var Component = lab.Component{
	Name: "heat-image", Only: lab.Full, Needs: []string{"node"},
	Prepare: openstack.Rootfs.Build,
	Start: func(ctx context.Context, l *lab.Lab) error {
		_, err := image.Load(ctx, l, Image(l))
		return err
	},
}

// unused is the bulk of what only the other services need, by folder.
var unused = map[string]string{
	"/usr/lib/python3/dist-packages": `nova nova-* neutron neutron-* keystone keystone-* glance glance-* placement openstack_placement-*
		botocore boto3 numpy pip os_ken mypy mypyc grpc sphinx pygments oslo_vmware saml2 taskflow pyroute2 passlib ovs gevent
		os_win os_brick zmq heat_integrationtests */tests`,
	"/usr/lib/x86_64-linux-gnu": `*.a perl perl-base libperl* ceph lapack blas gconv librgw* librbd* librados*
		libx265* libSvtAv1* libaom* librav1e* libprotobuf* libgrpc*`,
	"/usr/lib":   "erlang rabbitmq udev mysql",
	"/usr/bin":   "aria_* mariadb* myisam* my_* innochecksum perror replace resolve* perl* x86_64-linux-gnu-*",
	"/usr/sbin":  "mariadbd",
	"/usr/share": "doc perl perl5 mysql sphinx fonts ieee-data python-babel-localedata",
	"/usr":       "include",
	"/var/lib":   "mysql dpkg",
}

// Image is Heat as cut from the lab's OpenStack.
func Image(l *lab.Lab) image.Spec {
	spec := image.Spec{Reference: "localhost/rackyard/heat:zed", Rootfs: openstack.Rootfs.Dir(l)}
	for dir, patterns := range unused {
		for pattern := range strings.FieldsSeq(patterns) {
			spec.Exclude = append(spec.Exclude, dir+"/"+pattern)
		}
	}
	slices.Sort(spec.Exclude) // The cached layer goes by this list.
	return spec
}

// userID is what Debian happened to give the heat user.
func userID(l *lab.Lab) (int64, error) {
	passwd, err := os.ReadFile(filepath.Join(openstack.Rootfs.Dir(l), "etc", "passwd"))
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); fields[0] == "heat" {
			return strconv.ParseInt(fields[2], 10, 64)
		}
	}
	return 0, errors.New("the OpenStack root file system has no heat user")
}
