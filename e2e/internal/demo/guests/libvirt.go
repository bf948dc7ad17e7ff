package guests

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Speeds of a live migration, in MiB/s. At Slow a guest needs over a minute.
const (
	Slow = 1
	Fast = 1000
)

// SetSpeed limits a guest's migrations from a host, also one that is under way.
func (r *Rack) SetSpeed(host string, guest Guest, speed int) error {
	_, err := r.Machines[host].Run(fmt.Sprintf("virsh migrate-setspeed %s %d", guest.ID, speed))
	return err
}

// AwaitCopy waits until QEMU copies a guest's memory off a host, and returns where to.
func (r *Rack) AwaitCopy(ctx context.Context, source string, guest Guest) (destination string, err error) {
	err = lab.Poll(ctx, kube.Timeout, func(context.Context) error {
		job, err := r.Machines[source].Run("virsh domjobinfo " + guest.ID)
		if err != nil || !strings.Contains(job, "Memory processed") {
			return errors.Join(errors.New("QEMU copies nothing"), err)
		}
		for _, host := range r.Hosts {
			if domains, err := r.domains(host); host != source && err == nil && strings.Contains(domains, guest.ID) {
				destination = host
				return nil
			}
		}
		return errors.New("no other host has the domain")
	})
	return destination, err
}

// checkNoDomain waits until libvirt on a host knows no guest, running or not.
func (r *Rack) checkNoDomain(ctx context.Context, host string) error {
	return r.Check(ctx, "libvirt on "+host+" has no domain left", func(context.Context) error {
		domains, err := r.domains(host)
		if err == nil && domains != "" {
			return fmt.Errorf("it has %s", domains)
		}
		return err
	})
}

// checkOneDomain waits until only one host has a guest, and that is the host which Nova names.
func (r *Rack) checkOneDomain(ctx context.Context, guest Guest) error {
	server, err := r.Cloud.WaitStatus(ctx, guest.ID, "ACTIVE")
	if err != nil {
		return err
	}
	return r.Check(ctx, fmt.Sprintf("only libvirt on %s has %s, as Nova says", server.Host, guest.Name), func(context.Context) error {
		for _, host := range r.Hosts {
			domains, err := r.domains(host)
			if err != nil {
				return err
			}
			if strings.Contains(domains, guest.ID) != (host == server.Host) {
				return fmt.Errorf("%s has the domains [%s]", host, domains)
			}
		}
		return nil
	})
}

func (r *Rack) domains(host string) (string, error) {
	uuids, err := r.Machines[host].Run("virsh list --all --uuid")
	return strings.TrimSpace(uuids), err
}
