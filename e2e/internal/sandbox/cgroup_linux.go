package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchy is one line of /proc/self/cgroup.
type hierarchy struct {
	// controllers is empty for cgroup v2.
	controllers string
	mountPoint  string
	// own is the caller's cgroup.
	own string
}

func ownHierarchies() ([]hierarchy, error) {
	table, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(parseHierarchies(string(table)), func(h hierarchy) bool {
		_, err := os.Stat(h.mountPoint)
		return err != nil
	}), nil
}

func parseHierarchies(table string) []hierarchy {
	lines := strings.Split(strings.TrimSpace(table), "\n")
	hierarchies := make([]hierarchy, 0, len(lines))
	for _, line := range lines {
		_, rest, _ := strings.Cut(line, ":")
		controllers, own, _ := strings.Cut(rest, ":")
		folder := strings.TrimPrefix(controllers, "name=")
		if controllers == "" && len(lines) > 1 {
			folder = "unified"
		}
		hierarchies = append(hierarchies, hierarchy{controllers, filepath.Join(cgroupRoot, folder), own})
	}
	return hierarchies
}

// onlyV2 reports whether this is the machine's only hierarchy.
func (h hierarchy) onlyV2() bool { return h.mountPoint == cgroupRoot }

// parent is the caller's own cgroup, so that its limits also bind the lab. Under cgroup v2 a
// cgroup that has processes cannot hand controllers down, so there the lab sits at the top.
func (h hierarchy) parent() string {
	if h.onlyV2() {
		return h.mountPoint
	}
	return filepath.Join(h.mountPoint, h.own)
}

func enterCgroups(hierarchies []hierarchy, name string) error {
	for _, h := range hierarchies {
		dir := filepath.Join(h.parent(), name)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := errors.Join(configure(h, dir), write(dir, "cgroup.procs", "0")); err != nil {
			return err
		}
	}
	return unix.Unshare(unix.CLONE_NEWCGROUP)
}

func configure(h hierarchy, dir string) error {
	controllers := strings.Split(h.controllers, ",")
	if slices.Contains(controllers, "cpu") {
		// By default the whole lab would weigh as much as one compiler, and miss its heartbeats.
		if err := write(dir, "cpu.shares", "8192"); err != nil {
			return err
		}
	}
	if !slices.Contains(controllers, "cpuset") {
		return nil
	}
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(h.parent(), file))
		if err != nil {
			return err
		}
		if err := write(dir, file, string(value)); err != nil {
			return err
		}
	}
	return nil
}

// mountCgroups shows the sandbox's cgroups as the root of each hierarchy.
func mountCgroups(hierarchies []hierarchy) error {
	if len(hierarchies) == 1 && hierarchies[0].onlyV2() {
		return mountOnlyV2()
	}
	if err := mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	for _, h := range hierarchies {
		fsType, options := "cgroup", h.controllers
		if options == "" {
			fsType = "cgroup2"
		} else if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		if err := os.Mkdir(h.mountPoint, 0o755); err != nil {
			return err
		}
		if err := mount(fsType, h.mountPoint, fsType, 0, options); err != nil {
			return err
		}
	}
	return nil
}

// mountOnlyV2 also moves the caller into a leaf, which frees the root to hand controllers down.
func mountOnlyV2() error {
	if err := mount("cgroup2", cgroupRoot, "cgroup2", 0, ""); err != nil {
		return err
	}
	leaf := filepath.Join(cgroupRoot, "processes")
	if err := errors.Join(os.MkdirAll(leaf, 0o755), write(leaf, "cgroup.procs", "0")); err != nil {
		return err
	}
	available, err := os.ReadFile(filepath.Join(cgroupRoot, "cgroup.controllers"))
	if err != nil {
		return err
	}
	return write(cgroupRoot, "cgroup.subtree_control", "+"+strings.Join(strings.Fields(string(available)), " +"))
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0o644)
}

// RemoveCgroups removes the cgroups of the named sandbox, whose processes must have been killed.
func RemoveCgroups(name string) error {
	var dirs []string
	marker := string(filepath.Separator) + name + string(filepath.Separator)
	_ = filepath.WalkDir(cgroupRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path+string(filepath.Separator), marker) {
			dirs = append(dirs, path)
		}
		return nil
	})
	deadline := time.Now().Add(time.Minute)
	for _, dir := range slices.Backward(dirs) {
		err := unix.Rmdir(dir)
		for errors.Is(err, unix.EBUSY) && time.Now().Before(deadline) {
			time.Sleep(100 * time.Millisecond) // Its processes are still dying.
			err = unix.Rmdir(dir)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("removing cgroup %s: %w", dir, err)
		}
	}
	return nil
}
