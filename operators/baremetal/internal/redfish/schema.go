package redfish

import (
	"encoding/json"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
)

// These are the parts of the Redfish schemas that the operator reads.

type entity struct {
	Self   link `json:"@odata.id"`
	ETag   text `json:"@odata.etag"`
	ID     text `json:"Id"`
	Name   text
	Status status
}

type status struct{ State, Health, HealthRollup text }

func (s status) absent() bool { return s.State.is("Absent") }

// health is the worse of the resource's own health and that of its parts.
func (s status) health() bmv1.Health {
	for _, health := range []bmv1.Health{bmv1.HealthCritical, bmv1.HealthWarning, bmv1.HealthOK} {
		if s.Health.is(string(health)) || s.HealthRollup.is(string(health)) {
			return health
		}
	}
	return bmv1.HealthUnknown
}

type serviceRoot struct {
	RedfishVersion                    text
	Systems, Managers, SessionService link
	Links                             struct{ Sessions link }
}

type page struct {
	Members      list[json.RawMessage]
	Count        number `json:"Members@odata.count"`
	Next         link   `json:"Members@odata.nextLink"`
	NextOfOldAPI link   `json:"@odata.nextLink"`
}

type errorReply struct {
	Error struct {
		Code, Message text
		Info          list[message] `json:"@Message.ExtendedInfo"`
	}
	Info list[message] `json:"@Message.ExtendedInfo"`
}

type message struct {
	MessageID text `json:"MessageId"`
	Message   text
}

type system struct {
	entity

	SystemType, PowerState, HostName                     text
	Manufacturer, Model, SerialNumber, UUID, BiosVersion text

	ProcessorSummary struct {
		Count number
		Model text
	}
	MemorySummary struct{ TotalSystemMemoryGiB number }

	Boot     *boot
	Settings struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Actions  struct {
		Reset action `json:"#ComputerSystem.Reset"`
	}
	Links struct{ ManagedBy list[link] }

	Processors, Memory, EthernetInterfaces, Storage, SimpleStorage, LogServices, VirtualMedia link
}

type boot struct {
	Enabled text       `json:"BootSourceOverrideEnabled"`
	Target  *text      `json:"BootSourceOverrideTarget"`
	Targets list[text] `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
}

type action struct {
	Target     link       `json:"target"`
	ResetTypes list[text] `json:"ResetType@Redfish.AllowableValues"`
	Info       link       `json:"@Redfish.ActionInfo"`
}

type actionInfo struct {
	Parameters list[struct {
		Name            text
		AllowableValues list[text]
	}]
}

type manager struct {
	ManagerType, FirmwareVersion text
	LogServices, VirtualMedia    link
}

type processor struct {
	entity

	ProcessorType, Model text
}

type memory struct {
	entity

	CapacityMiB number
}

type ethernetInterface struct {
	entity

	MACAddress, PermanentMACAddress text
	Links                           struct{ HostInterface link }
}

type storage struct {
	Drives  list[link]
	Devices list[drive]
}

type drive struct {
	entity

	Model, SerialNumber, MediaType text
	CapacityBytes                  number
}

type logService struct{ Entries link }

type logEntry struct{ Created, EventTimestamp, Severity, Message, Name text }

type virtualMedia struct {
	entity

	MediaTypes list[text]
	Image      text
	Inserted   flag
	Actions    struct {
		Insert action `json:"#VirtualMedia.InsertMedia"`
		Eject  action `json:"#VirtualMedia.EjectMedia"`
	}
}
