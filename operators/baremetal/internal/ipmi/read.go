package ipmi

import (
	"cmp"
	"context"
	"fmt"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

const (
	firstRecord = 0x0000
	lastRecord  = 0xffff
	// maxRecords bounds a log whose records link in a circle.
	maxRecords = 4096
)

// Discover implements bmc.Client.
func (*Client) Discover(context.Context) ([]string, error) { return []string{""}, nil }

// Read implements bmc.Client.
func (c *Client) Read(ctx context.Context, _ string) (system bmc.System, err error) {
	err = c.read(ctx, func(ctx context.Context, session *client.Client) error {
		status, err := session.GetChassisStatus(ctx)
		if err != nil {
			return err
		}
		hardware, err := c.identify(ctx, session)
		system = bmc.System{
			Name: hardware.Model, UUID: hardware.UUID, Type: bmv1.SystemHost, Power: bmv1.PowerStateOff, Health: health(status),
			Fingerprint: bmc.NewFingerprint(hardware.UUID, hardware.SerialNumber),
		}
		if status.PowerIsOn {
			system.Power = bmv1.PowerStateOn
		}
		return err
	})
	return system, err
}

func health(status *chassis.GetChassisStatusResponse) bmv1.Health {
	switch {
	case status.PowerFault || status.PowerOverload || status.PowerControlFault:
		return bmv1.HealthCritical
	case status.CollingFanFault || status.DriveFault:
		return bmv1.HealthWarning
	default:
		return bmv1.HealthOK
	}
}

func (c *Client) identify(ctx context.Context, session *client.Client) (hardware bmv1.Hardware, err error) {
	if c.identity != nil {
		return *c.identity, nil
	}
	if guid, err := session.GetSystemGUID(ctx); err == nil {
		// BMCs use the byte order of SMBIOS, whatever the specification says.
		if uuid, err := types.ParseGUID(guid.GUID[:], types.GUIDModeSMBIOS); err == nil {
			hardware.UUID = uuid.String()
		}
	} else if err := c.optional(err); err != nil {
		return hardware, err
	}
	fru, err := readFRU(ctx, session)
	if err == nil {
		describe(&hardware, fru)
	} else if err := c.optional(err); err != nil {
		return hardware, err
	}
	if !mayAnswerLater(fru, err) {
		c.identity = &hardware
	}
	return hardware, nil
}

// mayAnswerLater tells a FRU device that was too slow or busy from one that is absent.
func mayAnswerLater(fru *types.FRU, err error) bool {
	const codeDeviceBusy = 0x81
	if reply, answered := types.IsResponseError(err); answered {
		return reply.CompletionCode() == codeDeviceBusy
	}
	return err == nil && fru.DeviceNotPresentReason == "Timeout"
}

// readFRU keeps a malformed EEPROM from costing more than its own fields.
func readFRU(ctx context.Context, session *client.Client) (fru *types.FRU, err error) {
	defer func() {
		if recover() != nil {
			fru, err = &types.FRU{}, nil
		}
	}()
	return session.GetFRU(ctx, 0, "system")
}

func describe(hardware *bmv1.Hardware, fru *types.FRU) {
	product := cmp.Or(fru.ProductInfoArea, &types.FRUProductInfoArea{})
	board := cmp.Or(fru.BoardInfoArea, &types.FRUBoardInfoArea{})
	either := func(a, b []byte) string { return cmp.Or(bmc.Clean(string(a)), bmc.Clean(string(b))) }
	hardware.Manufacturer = either(product.Manufacturer, board.Manufacturer)
	hardware.Model = either(product.Name, board.ProductName)
	hardware.SerialNumber = either(product.SerialNumber, board.SerialNumber)
}

// Inventory implements bmc.Client. IPMI has no standard way to list CPUs, memory, NICs or disks.
func (c *Client) Inventory(ctx context.Context, _ string) (inventory bmc.Inventory, err error) {
	err = c.read(ctx, func(ctx context.Context, session *client.Client) (err error) {
		if inventory.Hardware, err = c.identify(ctx, session); err != nil {
			return err
		}
		device, err := session.GetDeviceID(ctx)
		if err == nil {
			inventory.Hardware.Firmware.BMC = fmt.Sprintf("%d.%02d", device.MajorFirmwareRevision, device.MinorFirmwareRevision)
		}
		return c.optional(err)
	})
	if err != nil {
		return inventory, err
	}
	if c.config.BootMAC != "" {
		inventory.Hardware.NICs = []bmv1.NIC{{Name: "boot", MAC: c.config.BootMAC}}
	}
	inventory.Events, err = c.criticalEvents(ctx)
	inventory.Incomplete = err != nil
	return inventory, nil
}

// criticalEvents takes a turn for each record, so that a long log delays no fence.
func (c *Client) criticalEvents(ctx context.Context) (events []bmv1.LogEntry, err error) {
	next := uint16(firstRecord)
	for i := 0; i < maxRecords && next != lastRecord && err == nil; i++ {
		err = c.read(ctx, func(ctx context.Context, session *client.Client) error {
			reply, err := session.GetSELEntry(ctx, 0, next)
			if err != nil {
				if err = c.optional(err); err == nil {
					next = lastRecord
				}
				return err
			}
			next = reply.NextRecordID
			if record, err := types.ParseSEL(reply.Data); err == nil && isCritical(record.Standard) {
				events = append(events, logEntry(record.Standard))
			}
			return nil
		})
	}
	return bmc.Latest(events), err
}

func isCritical(event *types.SELStandard) bool {
	return event != nil && event.EventDir == types.EventDirAssertion && event.EventSeverity() == types.EventSeverityCritical
}

func logEntry(event *types.SELStandard) bmv1.LogEntry {
	return bmv1.LogEntry{
		Time:    &metav1.Time{Time: event.Timestamp.UTC()},
		Message: bmc.Clean(fmt.Sprintf("%s sensor %#02x: %s", event.SensorType, uint8(event.SensorNumber), event.EventString())),
	}
}
