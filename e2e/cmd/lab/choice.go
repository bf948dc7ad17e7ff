package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// choice is the lab that the user asked for. What is empty follows a running lab.
type choice lab.Variant

func (c *choice) register(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar((*string)(&c.Profile), "lab", "", "light or full (default: that which is running, else light)")
	cmd.Flags().StringVar((*string)(&c.Cluster), "cluster", "", "native or kind (default: that which is running, else native)")
	cmd.Flags().StringVar((*string)(&c.OpenStack), "openstack", "", "2025.1 or zed (default: that which is running, else 2025.1)")
	return cmd
}

// resolve fills in the defaults. running is empty if no lab runs.
// A light lab gives way to a full one, but a full one is too slow to start to be replaced unasked.
func (c choice) resolve(running lab.Variant) (lab.Variant, error) {
	v := lab.Variant{
		Profile:   cmp.Or(tidy(c.Profile), running.Profile, lab.Light),
		Cluster:   cmp.Or(tidy(c.Cluster), running.Cluster, lab.Native),
		OpenStack: cmp.Or(tidy(c.OpenStack), running.OpenStack, lab.Epoxy),
	}
	if v.OpenStack == "epoxy" {
		v.OpenStack = lab.Epoxy
	}
	switch {
	case v.Profile != lab.Light && v.Profile != lab.Full:
		return v, fmt.Errorf("LAB must be light or full, not %q", v.Profile)
	case v.Cluster != lab.Native && v.Cluster != lab.Kind:
		return v, fmt.Errorf("CLUSTER must be native or kind, not %q", v.Cluster)
	case v.OpenStack != lab.Epoxy && v.OpenStack != lab.Zed:
		return v, fmt.Errorf("OPENSTACK must be 2025.1 or zed, not %q", v.OpenStack)
	case running.Profile == lab.Full && v != running:
		return v, fmt.Errorf("a lab with LAB=%s CLUSTER=%s OPENSTACK=%s is running; ask for that one, or stop it with `make lab-down`",
			running.Profile, running.Cluster, running.OpenStack)
	case v.Cluster == lab.Kind && v.Profile == lab.Light:
		return v, errors.New("CLUSTER=kind needs LAB=full")
	case v.OpenStack == lab.Zed && v.Profile == lab.Light:
		return v, errors.New("OPENSTACK=zed needs LAB=full")
	}
	return v, nil
}

func tidy[T ~string](value T) T { return T(strings.ToLower(strings.TrimSpace(string(value)))) }
