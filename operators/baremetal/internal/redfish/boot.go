package redfish

import (
	"context"
	"strings"

	"github.com/stmcginnis/gofish/redfish"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// usbCD is Supermicro's name for its virtual CD.
const usbCD redfish.BootSourceOverrideTarget = "UsbCd"

var bootTargets = map[bmv1.BootDevice][]redfish.BootSourceOverrideTarget{
	bmv1.BootPXE:       {redfish.PxeBootSourceOverrideTarget},
	bmv1.BootDisk:      {redfish.HddBootSourceOverrideTarget},
	bmv1.BootCD:        {redfish.CdBootSourceOverrideTarget, usbCD, "CD/DVD"},
	bmv1.BootBIOSSetup: {redfish.BiosSetupBootSourceOverrideTarget},
	bmc.BootHTTP:       {redfish.UefiHTTPBootSourceOverrideTarget},
}

// bootOverride always has both fields: Supermicro ignores one without the other.
type bootOverride struct {
	Enabled redfish.BootSourceOverrideEnabled `json:"BootSourceOverrideEnabled"`
	Target  redfish.BootSourceOverrideTarget  `json:"BootSourceOverrideTarget"`
	URI     string                            `json:"HttpBootUri,omitempty"`
}

// SetBoot implements bmc.Client.
func (c *Client) SetBoot(ctx context.Context, path string, source bmc.Boot) error {
	s, err := c.system(ctx, path)
	if err != nil {
		return err
	}
	where, current, err := c.overridable(ctx, path, s)
	if err != nil {
		return err
	}
	target, err := s.bootTarget(current, source.Device)
	if err != nil {
		return err
	}
	override := bootOverride{Enabled: redfish.OnceBootSourceOverrideEnabled, Target: target}
	if source.Device == bmc.BootHTTP {
		override.URI = source.Image
	} else if source.Image != "" {
		if err := c.insertMedia(ctx, s, source.Image); err != nil {
			return err
		}
	}
	if err := patch(ctx, c, where, struct{ Boot bootOverride }{override}); err != nil {
		return err
	}

	// A dropped override would boot the old system, which could pass for the new one.
	armed, _, err := get[system](ctx, c, where)
	if err == nil && (!armed.Boot.overrides() || !armed.Boot.Target.is(string(target)) || armed.Boot.Enabled.is("Disabled")) {
		return bmc.Refused(bmv1.ReasonBMCBusy, "the BMC accepted the boot device %s but does not show it", target)
	}
	return err
}

// ClearBoot implements bmc.Client.
func (c *Client) ClearBoot(ctx context.Context, path string, source bmc.Boot) error {
	s, err := c.system(ctx, path)
	if err != nil {
		return err
	}
	if source.Device == bmv1.BootCD && source.Image != "" {
		if err := c.ejectMedia(ctx, s, source.Image); err != nil {
			return err
		}
	}
	where, current, err := c.overridable(ctx, path, s)
	switch {
	case bmc.Reason(err) == bmv1.ReasonUnsupported:
		return nil
	case err != nil || current.Enabled.is("Disabled") || current.Target.is("None"):
		return err
	default:
		return patch(ctx, c, where, struct{ Boot bootOverride }{
			bootOverride{Enabled: redfish.DisabledBootSourceOverrideEnabled, Target: redfish.NoneBootSourceOverrideTarget},
		})
	}
}

func (b *boot) overrides() bool { return b != nil && b.Target != nil }

// overridable finds the resource that takes boot overrides: the Settings object
// if that has the field, and else the system.
func (c *Client) overridable(ctx context.Context, path string, s system) (link, boot, error) {
	settings, _, err := get[system](ctx, c, s.Settings.SettingsObject)
	switch {
	case err != nil && !isAbsent(err):
		return "", boot{}, err
	case settings.Boot.overrides():
		return s.Settings.SettingsObject, *settings.Boot, nil
	case s.Boot.overrides():
		return link(path), *s.Boot, nil
	case s.Boot != nil && len(s.Boot.Targets) > 0:
		// With no override set, some BMCs show a null target.
		return link(path), boot{Target: new(text("None")), Targets: s.Boot.Targets}, nil
	default:
		return "", boot{}, bmc.Refused(bmv1.ReasonUnsupported, "the system %s has no boot override: set its boot order in its firmware", path)
	}
}

func (s system) bootTarget(current boot, device bmv1.BootDevice) (redfish.BootSourceOverrideTarget, error) {
	allowed := current.Targets
	if len(allowed) == 0 && s.Boot != nil {
		allowed = s.Boot.Targets
	}
	wanted := bootTargets[device]
	if device == bmv1.BootCD && len(allowed) > 0 && strings.Contains(strings.ToLower(string(s.Manufacturer)), "supermicro") {
		wanted = append([]redfish.BootSourceOverrideTarget{usbCD}, wanted...)
	}
	target, ok := choose(wanted, allowed)
	if !ok {
		return "", bmc.Refused(bmv1.ReasonUnsupported, "the system can't boot from %s, only from %v", device, allowed)
	}
	return target, nil
}
