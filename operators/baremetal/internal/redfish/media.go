package redfish

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/redfish"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

const maxSlots = 32

// mediaPatch is for BMCs without media actions. A nil Image ejects.
type mediaPatch struct {
	Image    *string
	Inserted bool
}

// cdSlots lists the slots that take an ISO image, the system's before its manager's.
func (c *Client) cdSlots(ctx context.Context, s system) ([]virtualMedia, error) {
	slots, err := c.cdSlotsIn(ctx, s.VirtualMedia)
	if err != nil || len(slots) > 0 {
		return slots, err
	}
	m, err := c.manager(ctx, s)
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	return c.cdSlotsIn(ctx, m.VirtualMedia)
}

func (c *Client) cdSlotsIn(ctx context.Context, collection link) ([]virtualMedia, error) {
	links, err := c.links(ctx, collection)
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	var slots []virtualMedia
	for _, l := range links[:min(len(links), maxSlots)] {
		slot, _, err := get[virtualMedia](ctx, c, l)
		if err != nil && !isAbsent(err) {
			return nil, err
		}
		if slices.ContainsFunc(slot.MediaTypes, func(t text) bool { return t.is("CD") || t.is("DVD") }) {
			slot.Self = l
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// holds allows for the BMCs that show only an image's file name.
func (slot virtualMedia) holds(image string) bool {
	return bool(slot.Inserted) && (string(slot.Image) == image || string(slot.Image) == path.Base(image))
}

func (c *Client) insertMedia(ctx context.Context, s system, image string) error {
	slots, err := c.cdSlots(ctx, s)
	if err != nil || slices.ContainsFunc(slots, func(slot virtualMedia) bool { return slot.holds(image) }) {
		return err
	}
	err = bmc.Refused(bmv1.ReasonUnsupported, "the BMC has no virtual CD: check its licence, or install by PXE")
	for _, slot := range slots {
		// Only a plain refusal means that another slot may do better.
		if err = c.insertInto(ctx, slot, image); !bmc.WasRefused(err) || bmc.Reason(err) != bmv1.ReasonBMCError {
			break
		}
	}
	return err
}

func (c *Client) insertInto(ctx context.Context, slot virtualMedia, image string) error {
	if slot.Inserted {
		if err := c.eject(ctx, slot); err != nil {
			return err
		}
	}
	if err := c.sendInsert(ctx, slot, image); err != nil {
		return err
	}
	after, _, err := get[virtualMedia](ctx, c, slot.Self)
	if err == nil && !after.Inserted {
		return bmc.Refused(bmv1.ReasonBMCBusy, "the BMC has not mounted %s yet: check that it can reach that address", image)
	}
	return err
}

// sendInsert starts from the least that any BMC accepts, and adds what this one asks for.
func (c *Client) sendInsert(ctx context.Context, slot virtualMedia, image string) error {
	target := slot.Actions.Insert.Target
	if target == "" {
		return patch(ctx, c, slot.Self, mediaPatch{Image: &image, Inserted: true})
	}
	config := redfish.VirtualMediaConfig{Image: image}
	err := post(ctx, c, target, config)
	if statusOf(err) == http.StatusBadRequest && strings.Contains(err.Error(), "TransferProtocolType") {
		scheme, _, _ := strings.Cut(image, ":")
		config.TransferProtocolType = redfish.TransferProtocolType(cmp.Or(map[string]string{"smb": "CIFS"}[scheme], strings.ToUpper(scheme)))
		err = post(ctx, c, target, config)
	}
	return err
}

// ejectMedia leaves alone what someone else has inserted since.
func (c *Client) ejectMedia(ctx context.Context, s system, image string) error {
	slots, err := c.cdSlots(ctx, s)
	for _, slot := range slots {
		if slot.holds(image) {
			err = cmp.Or(err, c.eject(ctx, slot))
		}
	}
	return err
}

func (c *Client) eject(ctx context.Context, slot virtualMedia) error {
	if target := slot.Actions.Eject.Target; target != "" {
		return post(ctx, c, target, struct{}{})
	}
	return patch(ctx, c, slot.Self, mediaPatch{})
}
