//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// card needs no DHCP: the witness reaches its IPv6 link-local address.
const card = "eth0"

func startSystem() error {
	return errors.Join(
		mount("proc", "/proc"),
		mount("devtmpfs", "/dev"),
		// Two copies of a guest must both keep their address, so that the witness hears both.
		os.WriteFile("/proc/sys/net/ipv6/conf/default/accept_dad", []byte("0"), 0o644),
		loadModules(),
		raiseCard(),
		watchPowerButton())
}

func mount(fsType, dir string) error {
	return errors.Join(os.MkdirAll(dir, 0o755), unix.Mount(fsType, dir, fsType, 0, ""))
}

// loadModules goes by the files' names, which are numbered.
func loadModules() error {
	paths, err := filepath.Glob("/modules/*.ko")
	if err != nil {
		return err
	}
	for _, path := range paths {
		module, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		options := ""
		if strings.HasSuffix(path, "virtio_net.ko") {
			options = "csum=0" // Open vSwitch in user space would leave the checksums unfinished.
		}
		if err := unix.InitModule(module, options); err != nil {
			return fmt.Errorf("loading %s: %w", path, err)
		}
	}
	return nil
}

func raiseCard() error {
	socket, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq(card)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_MULTICAST)
	// A smoke test's server has no card.
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); !errors.Is(err, unix.ENODEV) {
		return err
	}
	return nil
}

// watchPowerButton spares Nova the minute that it gives a guest to shut down.
func watchPowerButton() error {
	devices, err := filepath.Glob("/dev/input/event*")
	for _, device := range devices {
		events, err := os.Open(device)
		if err != nil {
			return err
		}
		go func() {
			if _, err := events.Read(make([]byte, 64)); err == nil {
				_ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF)
			}
		}()
	}
	return err
}
