package redfish

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// tasksOf lists the paths with a task that concerns a system's boot. A manager's media may be any system's.
func (c *Client) tasksOf(system string, source bmc.Boot) []string {
	under := func(written, dir string) bool {
		return strings.HasPrefix(strings.ToLower(pathOf(written))+"/", strings.ToLower(dir)+"/")
	}
	return slices.DeleteFunc(c.tasks.paths(), func(written string) bool {
		return !under(written, system) && (source.Image == "" || under(written, path.Dir(system)))
	})
}

// awaitTasks reports the BMC as busy while an earlier write may yet change what a read shows.
func (c *Client) awaitTasks(ctx context.Context, system string, source bmc.Boot) error {
	for _, written := range c.tasksOf(system, source) {
		sent, _ := c.checkOn(ctx, written)
		// The task of a Settings object may wait for the very boot that it prepares.
		if errors.Is(sent.result, errQueued) && written != system && c.showsOverride(ctx, link(written), sent.body) {
			c.tasks.put(written, sentWrite{body: sent.body})
		} else if unfinished(sent.result) {
			return sent.result
		}
	}
	return nil
}

func (c *Client) showsOverride(ctx context.Context, place link, body []byte) bool {
	wrote, _ := decode[system](body) // It is our own.
	if !wrote.Boot.overrides() {
		return false
	}
	shown, _, err := get[system](ctx, c, place)
	return err == nil && shown.Boot.overrides() && *shown.Boot.Target == *wrote.Boot.Target && shown.Boot.Enabled == wrote.Boot.Enabled
}

// forgetTasks drops the results that nobody came back for, which a later write would take for its own.
func (c *Client) forgetTasks(system string, source bmc.Boot) {
	for _, written := range c.tasksOf(system, source) {
		if sent, _ := c.tasks.get(written); !unfinished(sent.result) {
			c.tasks.drop(written)
		}
	}
}
