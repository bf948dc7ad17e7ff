package sshd

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// sharedAddresses are those of the hosts that share the lab's network.
func sharedAddresses(l *lab.Lab) iter.Seq[string] {
	const firstSubnet, subnets, hostsPerSubnet = 20, 10, 250
	return func(yield func(string) bool) {
		for i := range subnets * hostsPerSubnet {
			if !yield(l.HostAddress(uint8(firstSubnet+i/hostsPerSubnet), uint8(1+i%hostsPerSubnet))) {
				return
			}
		}
	}
}

// claims has a link for each address in use, which points to its host's name.
func claims(l *lab.Lab) string { return l.Path("host-addresses") }

// claimAddress takes the first of the addresses that is free.
func claimAddress(l *lab.Lab, name string, addresses iter.Seq[string]) (string, error) {
	if err := os.MkdirAll(claims(l), fs.ModePerm); err != nil {
		return "", err
	}
	for address := range addresses {
		if err := os.Symlink(name, filepath.Join(claims(l), address)); !errors.Is(err, fs.ErrExist) {
			return address, err
		}
	}
	return "", errors.New("no address is free")
}

func releaseAddress(l *lab.Lab, name string) error {
	all, err := filepath.Glob(filepath.Join(claims(l), "*"))
	for _, claim := range all {
		if owner, _ := os.Readlink(claim); owner == name {
			return os.Remove(claim)
		}
	}
	return err
}
