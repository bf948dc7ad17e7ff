// Package runner builds the image in which the dataplane operator's Jobs run Ansible.
package runner

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rackyard/rackyard/e2e/internal/debian"
	"github.com/rackyard/rackyard/e2e/internal/image"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Reference is the operator's default --runner-image.
const Reference = "localhost/rackyard/ansible-runner:dev"

// ssh refuses to run as a user who is not in /etc/passwd.
const account = "runner:x:1001:0:Ansible runner:/runner:/bin/sh\n"

var rootfs = debian.Rootfs{Name: "ansible-runner", Suite: debian.Bookworm, Packages: []string{"ansible-core", "python3-ansible-runner", "openssh-client"}}

// Component loads the image into the node.
var Component = lab.Component{
	Name:    "ansible-runner",
	Only:    lab.Full,
	Needs:   []string{"node"},
	Prepare: Build,
	Start: func(ctx context.Context, l *lab.Lab) error {
		_, err := image.Load(ctx, l, Image(l))
		return err
	},
}

// Build makes the image's root file system, unless it is cached.
func Build(ctx context.Context, l *lab.Lab) error {
	if err := rootfs.Build(ctx, l); err != nil {
		return err
	}
	root := rootfs.Dir(l)
	passwd, err := os.ReadFile(filepath.Join(root, "etc/passwd"))
	if err != nil || strings.Contains(string(passwd), account) {
		return err
	}
	for _, dir := range []string{"runner", "runner/env", "runner/project", "runner/inventory"} {
		path := filepath.Join(root, dir)
		if err := os.MkdirAll(path, fs.ModePerm); err != nil {
			return err
		}
		// The runner's user is in group 0.
		if err := os.Chmod(path, 0o775); err != nil {
			return fmt.Errorf("making /%s writable: %w", dir, err)
		}
	}
	return lab.WriteFile(filepath.Join(root, "etc/passwd"), append(passwd, account...), 0o644)
}

// Image describes the image. Build must have run.
func Image(l *lab.Lab) image.Spec {
	const entrypoint = "/usr/local/bin/runner-entrypoint"
	return image.Spec{
		Reference: Reference,
		Rootfs:    rootfs.Dir(l),
		// Debian's ansible-runner depends on every community collection, which would triple the size.
		Exclude:    []string{"/usr/lib/python3/dist-packages/ansible_collections", "/usr/lib/python3/dist-packages/ansible_test"},
		Files:      map[string]string{entrypoint: filepath.Join(l.Root, "e2e/internal/component/runner/entrypoint.sh")},
		Entrypoint: []string{entrypoint},
		Env:        []string{"HOME=/runner", "LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=True"},
		WorkingDir: "/runner",
		User:       "1001:0",
	}
}
