//go:build !linux

package sandbox

import (
	"errors"
	"syscall"
)

// Isolate does nothing: only Linux has namespaces.
func Isolate(*syscall.SysProcAttr) {}

// Exec fails: only Linux has namespaces.
func Exec(Config, []string) error { return errors.New("the full lab needs Linux") }

// RemoveCgroups has nothing to remove.
func RemoveCgroups(string) error { return nil }

// Bind fails: only Linux has bind mounts.
func Bind(_, _ string) error { return errors.New("the full lab needs Linux") }
