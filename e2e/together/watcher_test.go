//go:build e2e

package together

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
)

// watcher checks the promises of a rollout against Nova and the BMCs, and never asks Kubernetes.
type watcher struct {
	*fixture

	maxUnavailable int
	antiAffinity   []string

	resets map[string]int
	// What it saw, so that a test can tell that it was not blind.
	samples, migrating, powerChanges, mostOut int
	violations                                []string
}

// watch samples until the returned function is called, which reports what was seen.
func (w *watcher) watch() (stop func()) {
	w.resets = map[string]int{}
	ctx, cancel := context.WithCancel(w.t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			if err := w.sample(ctx); err != nil && ctx.Err() == nil {
				w.t.Logf("the watcher missed a sample: %v", err)
			}
		}
	}()
	w.t.Cleanup(func() { <-stopped })
	return func() {
		cancel()
		<-stopped
		w.t.Logf("%d samples: %d saw a server migrating, %d a change of power, and at most %d hosts were out of service",
			w.samples, w.migrating, w.powerChanges, w.mostOut)
		assert.Empty(w.t, w.violations)
	}
}

// sample reads the BMCs first: a host whose power was touched since the last sample must be empty now.
func (w *watcher) sample(ctx context.Context) error {
	touched := map[string]bool{}
	for host, bmc := range w.site.BMCs {
		machine, err := bmc.Server(ctx)
		if err != nil {
			return err
		}
		if machine.Power != "On" || len(machine.Resets) > w.resets[host] {
			touched[host] = true
			w.powerChanges++
		}
		w.resets[host] = len(machine.Resets)
	}
	all, err := w.site.Servers(ctx)
	if err != nil {
		return err
	}
	w.checkServers(all, touched)

	services, err := w.site.Services(ctx)
	var out []string
	for host, service := range services {
		if service.Status != "enabled" || service.State != "up" {
			out = append(out, host)
		}
	}
	if w.mostOut = max(w.mostOut, len(out)); len(out) > w.maxUnavailable {
		w.violate("%v are out of service", out)
	}
	w.samples++
	return err
}

func (w *watcher) checkServers(all []servers.Server, touched map[string]bool) {
	var groupHosts []string
	for _, server := range all {
		if server.Status != "ACTIVE" && server.Status != "MIGRATING" {
			w.violate("%s is %s", server.Name, server.Status)
		}
		if touched[server.Host] {
			w.violate("%s is on %s, whose power was changed", server.Name, server.Host)
		}
		if slices.Contains(w.antiAffinity, server.ID) {
			if slices.Contains(groupHosts, server.Host) {
				w.violate("%s shares %s with another member of its group", server.Name, server.Host)
			}
			groupHosts = append(groupHosts, server.Host)
		}
	}
	if slices.ContainsFunc(all, func(server servers.Server) bool { return server.Status == "MIGRATING" }) {
		w.migrating++
	}
}

func (w *watcher) violate(format string, args ...any) {
	w.violations = append(w.violations, time.Now().Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}
