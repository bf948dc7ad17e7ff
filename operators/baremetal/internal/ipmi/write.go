package ipmi

import (
	"context"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

var (
	controls = map[bmc.PowerCommand]chassis.ChassisControl{
		bmc.PowerOn:  chassis.ChassisControlPowerUp,
		bmc.ForceOff: chassis.ChassisControlPowerDown,
		bmc.Shutdown: chassis.ChassisControlSoftShutdown,
	}
	bootDevices = map[bmv1.BootDevice]types.BootDeviceSelector{
		bmv1.BootPXE:       types.BootDeviceSelectorForcePXE,
		bmv1.BootDisk:      types.BootDeviceSelectorForceHardDrive,
		bmv1.BootCD:        types.BootDeviceSelectorForceCDROM,
		bmv1.BootBIOSSetup: types.BootDeviceSelectorForceBIOSSetup,
	}
)

// SetPower implements bmc.Client.
func (c *Client) SetPower(ctx context.Context, _ string, command bmc.PowerCommand) error {
	return c.run(ctx, func(ctx context.Context, session *client.Client) error {
		_, err := session.ChassisControl(ctx, controls[command])
		return err
	})
}

// SetBoot implements bmc.Client.
func (c *Client) SetBoot(ctx context.Context, _ string, boot bmc.Boot) error {
	if boot.Image != "" {
		return bmc.Refused(bmv1.ReasonUnsupported, "IPMI can't boot an image from a URL: install by PXE, or use a RedfishEndpoint")
	}
	return c.run(ctx, func(ctx context.Context, session *client.Client) error {
		// Otherwise the BMC forgets the device after 60 s. Not all know this parameter.
		keep := &types.BootOptionParam_BMCBootFlagValidBitClear{DontClearOnCommandReceivedTimeout: true}
		if err := c.optional(session.SetSystemBootOptionsParamFor(ctx, keep)); err != nil {
			return err
		}
		return session.SetBootDevice(ctx, bootDevices[boot.Device], types.BIOSBootType(!c.config.LegacyBoot), false)
	})
}

// ClearBoot implements bmc.Client.
func (c *Client) ClearBoot(ctx context.Context, _ string, _ bmc.Boot) error {
	return c.run(ctx, func(ctx context.Context, session *client.Client) error {
		return session.SetBootDevice(ctx, types.BootDeviceSelectorNoOverride, types.BIOSBootType(!c.config.LegacyBoot), false)
	})
}
