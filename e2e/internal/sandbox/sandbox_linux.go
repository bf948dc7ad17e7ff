package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// kubeletSysctls are machine-wide settings that the kubelet changes unless it finds these values.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// Isolate makes a new process the first of its own namespaces. That process must call Exec.
func Isolate(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
}

// Exec furnishes the sandbox and replaces the calling process with command.
func Exec(config Config, command []string) error {
	if os.Getpid() != 1 {
		return errors.New("refusing to change mounts outside a new namespace")
	}
	// The network and cgroup namespaces change for this thread only; exec passes them on.
	runtime.LockOSThread()

	hierarchies, err := ownHierarchies()
	if err != nil {
		return err
	}
	steps := []struct {
		name string
		run  func() error
	}{
		{"detaching mounts", func() error { return mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") }},
		{"entering cgroups", func() error { return enterCgroups(hierarchies, config.Name) }},
		{"entering the network", func() error { return enterNetwork(config.NetworkOf) }},
		{"mounting /proc and /sys", func() error { return mountKernel(hierarchies) }},
		{"mounting private folders", func() error { return mountPrivate(config) }},
		{"masking sysctls", maskSysctls},
		{"sharing mounts with pods", func() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") }},
		{"setting the host name", func() error { return unix.Sethostname([]byte(Hostname)) }},
	}
	for _, step := range steps {
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return unix.Exec(command[0], command, os.Environ())
}

// Bind shows source at target, unless it is there already. It works only inside the sandbox.
func Bind(source, target string) error {
	if !Inside() {
		return fmt.Errorf("refusing to mount %s outside the lab", target)
	}
	from, err := os.Stat(source)
	if err != nil {
		return err
	}
	if to, err := os.Stat(target); err == nil && os.SameFile(from, to) {
		return nil
	}
	return mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

func enterNetwork(pid int) error {
	if err := switchNetwork(pid); err != nil {
		return err
	}
	for _, args := range []string{"link set lo up", "route replace local " + Network + " dev lo"} {
		if out, err := exec.CommandContext(context.Background(), "ip", strings.Fields(args)...).CombinedOutput(); err != nil {
			return fmt.Errorf("ip %s: %w: %s", args, err, out)
		}
	}
	return nil
}

func switchNetwork(pid int) error {
	if pid == 0 {
		return unix.Unshare(unix.CLONE_NEWNET)
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
}

func mountKernel(hierarchies []hierarchy) error {
	if err := mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmounting /sys: %w", err)
	}
	if err := mount("sysfs", "/sys", "sysfs", 0, ""); err != nil {
		return err
	}
	return mountCgroups(hierarchies)
}

func mountPrivate(config Config) error {
	if err := mountRun(config.NetworkOf != 0); err != nil {
		return err
	}
	for _, target := range []string{"/var/lib", "/var/log"} {
		source := filepath.Join(config.Dir, target)
		if err := os.MkdirAll(source, 0o755); err != nil {
			return err
		}
		if err := mount(source, target, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	// With systemd-resolved the file is a link into /run, which is now empty.
	if link, err := os.Readlink("/etc/resolv.conf"); err == nil {
		if !filepath.IsAbs(link) {
			link = filepath.Join("/etc", link)
		}
		if strings.HasPrefix(link, "/run/") {
			if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.WriteFile(link, nil, 0o644)); err != nil {
				return err
			}
		}
	}
	return mask("/etc/resolv.conf", "nameserver "+config.Nameserver+"\nsearch cluster.local\noptions ndots:3\n")
}

// mountRun empties /run. A sandbox beside a container keeps the way to that container's engine.
func mountRun(keepDocker bool) error {
	const socket = "/run/docker.sock"
	if !keepDocker {
		return mount("tmpfs", "/run", "tmpfs", 0, "mode=755")
	}
	hidden, err := unix.Open(socket, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return mountRun(false) // DOCKER_HOST names another.
	}
	if err != nil {
		return fmt.Errorf("opening %s: %w", socket, err)
	}
	if err := errors.Join(mountRun(false), os.WriteFile(socket, nil, 0o600)); err != nil {
		return err
	}
	return mount(fmt.Sprintf("/proc/self/fd/%d", hidden), socket, "", unix.MS_BIND, "")
}

func maskSysctls() error {
	for name, value := range kubeletSysctls {
		if err := mask("/proc/sys/"+name, value+"\n"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// mask covers target with a private file that holds content.
func mask(target, content string) error {
	source := filepath.Join("/run", "mask"+strings.ReplaceAll(target, "/", "-"))
	if err := os.WriteFile(source, []byte(content), 0o644); err != nil {
		return err
	}
	return mount(source, target, "", unix.MS_BIND, "")
}

func mount(source, target, fsType string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, fsType, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}
