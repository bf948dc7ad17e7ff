package redfishsim

import "slices"

// Quirk is a way in which some real BMC departs from the plain protocol.
type Quirk string

// Quirks of ETags and encoding.
const (
	// RequireIfMatch refuses a PATCH without the resource's current ETag (AMI).
	RequireIfMatch Quirk = "require-if-match"
	// WeakETag offers W/"x" and accepts only "x".
	WeakETag Quirk = "weak-etag"
	// EmptyETag offers "" and refuses any If-Match.
	EmptyETag Quirk = "empty-etag"
	// BrokenETag refuses even the ETag that it offered.
	BrokenETag Quirk = "broken-etag"
	// GzipETag offers an unusable ETag to a client that accepts gzip.
	GzipETag Quirk = "gzip-etag"
	// NoIfMatchOnActions refuses an action that carries If-Match (iDRAC10).
	NoIfMatchOnActions Quirk = "no-if-match-on-actions"
	// SlashRedirects answers 301 to every path without a trailing slash.
	SlashRedirects Quirk = "slash-redirects"
	// ExtendedInfoObject sends @Message.ExtendedInfo as an object, not a list.
	ExtendedInfoObject Quirk = "extended-info-object"
)

// Quirks of logging in.
const (
	// SessionsFull answers every login with 503 RAC0218 (iDRAC).
	SessionsFull Quirk = "sessions-full"
	// SessionsVanish forgets each session after five requests.
	SessionsVanish Quirk = "sessions-vanish"
	// NoSessions offers basic authentication only.
	NoSessions Quirk = "no-sessions"
	// Lockout locks the account after three bad logins in a row (Supermicro).
	Lockout Quirk = "lockout"
	// FalseUnauthorized refuses the next login, good as it may be (iLO, GB200).
	FalseUnauthorized Quirk = "false-unauthorized"
	// PrivateRoot wants credentials even for the service root.
	PrivateRoot Quirk = "private-root"
)

// Quirks of power.
const (
	// ResetActionInfo lists the reset types only in an ActionInfo resource.
	ResetActionInfo Quirk = "reset-action-info"
	// MinimalResets offers only On, Off and ForceOff (Cray).
	MinimalResets Quirk = "minimal-resets"
	// SlowPower shows PoweringOn or PoweringOff for Config.Transition.
	SlowPower Quirk = "slow-power"
	// ConflictWhenThere answers 409 to a reset to the present state (iDRAC).
	ConflictWhenThere Quirk = "conflict-when-there"
	// ConflictAfterOff answers 409 to the first On after a power-off.
	ConflictAfterOff Quirk = "conflict-after-off"
	// BusyDell refuses every other write with SYS518.
	BusyDell Quirk = "busy-dell"
	// BusyILO refuses every other write with InvalidOperationForSystemState.
	BusyILO Quirk = "busy-ilo"
	// IgnoreShutdown is an operating system that ignores the power button.
	IgnoreShutdown Quirk = "ignore-shutdown"
	// IgnoreResets accepts every reset and does nothing.
	IgnoreResets Quirk = "ignore-resets"
)

// Quirks of booting and virtual media.
const (
	// BootInSettings takes boot overrides only on the Settings object (Nokia, iDRAC10).
	BootInSettings Quirk = "boot-in-settings"
	// SettingsBootOrderOnly has a Settings object without overrides (Lenovo).
	SettingsBootOrderOnly Quirk = "settings-boot-order-only"
	// NoContinuous refuses a Continuous override (Lenovo).
	NoContinuous Quirk = "no-continuous"
	// NoBootOverride has no boot overrides (Cray).
	NoBootOverride Quirk = "no-boot-override"
	// SupermicroBoot ignores a target that is sent alone, and calls the virtual CD UsbCd.
	SupermicroBoot Quirk = "supermicro-boot"
	// MediaUnderManager lists virtual media only under the manager (iLO 5).
	MediaUnderManager Quirk = "media-under-manager"
	// MediaUnderBoth also lists slots under the manager, which don't work (Dell).
	MediaUnderBoth Quirk = "media-under-both"
	// FloppyFirst makes the first slot a floppy (iLO).
	FloppyFirst Quirk = "floppy-first"
	// CiscoSlots has a CD slot that takes no writes, and a DVD-only one that does.
	CiscoSlots Quirk = "cisco-slots"
	// NoMediaActions takes media only by PATCH (Lenovo).
	NoMediaActions Quirk = "no-media-actions"
	// MinimalInsert refuses Inserted and WriteProtected (Supermicro).
	MinimalInsert Quirk = "minimal-insert"
	// NeedTransferProtocol wants TransferProtocolType (Nokia).
	NeedTransferProtocol Quirk = "need-transfer-protocol"
	// EjectNeedsBody refuses an eject without a JSON body (iLO).
	EjectNeedsBody Quirk = "eject-needs-body"
)

// Quirks of inventory.
const (
	// Baseboard lists a GPU baseboard, which has no Reset, before the hosts.
	Baseboard Quirk = "baseboard"
	// SharedIdentity gives the systems no UUID and one serial number (Cray).
	SharedIdentity Quirk = "shared-identity"
	// NoIdentity gives the systems no UUID and a blank serial number.
	NoIdentity Quirk = "no-identity"
	// BadFields reports "N/A" for the CPU count, a number as a string, a NIC
	// without an address, a ToManager NIC and a null member.
	BadFields Quirk = "bad-fields"
)

// Quirks lists every quirk.
var Quirks = []Quirk{
	RequireIfMatch, WeakETag, EmptyETag, BrokenETag, GzipETag, NoIfMatchOnActions, SlashRedirects, ExtendedInfoObject,
	SessionsFull, SessionsVanish, NoSessions, Lockout, FalseUnauthorized, PrivateRoot,
	ResetActionInfo, MinimalResets, SlowPower, ConflictWhenThere, ConflictAfterOff, BusyDell, BusyILO, IgnoreShutdown, IgnoreResets,
	BootInSettings, SettingsBootOrderOnly, NoContinuous, NoBootOverride, SupermicroBoot,
	MediaUnderManager, MediaUnderBoth, FloppyFirst, CiscoSlots, NoMediaActions, MinimalInsert, NeedTransferProtocol, EjectNeedsBody,
	Baseboard, SharedIdentity, NoIdentity, BadFields,
}

func (b *BMC) has(quirks ...Quirk) bool {
	return slices.ContainsFunc(quirks, func(q Quirk) bool { return slices.Contains(b.config.Quirks, q) })
}

func (b *BMC) drop(quirk Quirk) {
	b.config.Quirks = slices.DeleteFunc(slices.Clone(b.config.Quirks), func(q Quirk) bool { return q == quirk })
}
