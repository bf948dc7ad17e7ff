package redfish

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// tasksOf lists the paths with a task that concerns a system's boot. Until a slot is chosen, a manager's media may be any system's.
func (c *Client) tasksOf(system string, source bmc.Boot) []string {
	under := func(written, dir string) bool {
		return strings.HasPrefix(strings.ToLower(pathOf(written))+"/", strings.ToLower(dir)+"/")
	}
	return slices.DeleteFunc(c.tasks.paths(), func(written string) bool {
		if slot := pathOf(source.Mount.Slot); slot != "" && under(written, path.Dir(slot)) {
			return !under(written, slot)
		}
		return !under(written, system) && (source.Image == "" || under(written, path.Dir(system)))
	})
}

// awaitTasks reports the BMC as busy while an earlier write may yet change what a read shows.
func (c *Client) awaitTasks(ctx context.Context, system string, source bmc.Boot) error {
	c.resume(system, source.Unfinished)
	for _, written := range c.tasksOf(system, source) {
		sent, _ := c.checkOn(ctx, written)
		// The task of a Settings object may wait for the very boot that it prepares.
		if errors.Is(sent.result, errQueued) && written != system && c.showsOverride(ctx, link(written), sent.body) {
			c.tasks.put(written, sentWrite{body: sent.body})
		} else if unfinished(sent.result) {
			if change, known := c.bootChanges.get(system); known {
				change.touched = time.Now() // A long task must not outlast the mode to restore.
				c.bootChanges.put(system, change)
			}
			return sent.result
		}
	}
	return nil
}

func (c *Client) showsOverride(ctx context.Context, place link, body []byte) bool {
	written, _ := decode[system](body) // It is our own.
	wrote := written.Boot
	if wrote == nil || wrote.Enabled == "" && wrote.Target == nil && wrote.Mode == "" && wrote.URI == nil {
		return false
	}
	resource, _, err := get[system](ctx, c, place)
	shown := resource.Boot
	shows := func(wrote, shown *text) bool { return wrote == nil || shown != nil && *shown == *wrote }
	return err == nil && shown != nil && shows(wrote.Target, shown.Target) && shows(wrote.URI, shown.URI) &&
		cmp.Or(wrote.Enabled, shown.Enabled) == shown.Enabled && cmp.Or(wrote.Mode, shown.Mode) == shown.Mode
}

// forgetTasks drops the results that nobody came back for, which a later write would take for its own.
func (c *Client) forgetTasks(system string, source bmc.Boot) {
	for _, written := range c.tasksOf(system, source) {
		if sent, _ := c.tasks.get(written); !unfinished(sent.result) {
			c.tasks.drop(written)
		}
	}
}

// Unfinished serves bmc.UnfinishedBy.
func (c *Client) Unfinished(system string, source bmc.Boot) bmc.Unfinished {
	c.resume(system, source.Unfinished)
	c.resumed.put(system, struct{}{})
	var left bmc.Unfinished
	if change, _ := c.bootChanges.get(system); change.wrote {
		left.Mode, left.NextMode = change.modes.current.clean(), change.modes.next.clean()
	}
	for _, written := range c.tasksOf(system, source) {
		if sent, _ := c.tasks.get(written); unfinished(sent.result) {
			left.Task, left.Path, left.Body = bmc.TaskOf(sent.result), written, string(sent.body)
		}
	}
	return left
}

// resume takes up what an earlier client left. From then on this one knows better.
func (c *Client) resume(system string, left bmc.Unfinished) {
	if _, done := c.resumed.get(system); done || left == (bmc.Unfinished{}) {
		return
	}
	c.resumed.put(system, struct{}{})
	if left.NextMode != "" {
		c.bootChanges.put(system, bootChange{modes: bootModes{text(left.Mode), text(left.NextMode)}, wrote: true, touched: time.Now()})
	}
	if left.Task != (bmc.Task{}) {
		c.tasks.put(left.Path, sentWrite{body: []byte(left.Body), result: awaiting(left.Task, "the BMC has a task of an earlier run")})
	}
}
