//go:build !linux

package supervisor

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}
