package redfish

import (
	"encoding/json"
	"fmt"

	"github.com/stmcginnis/gofish/redfish"
)

// arming is the goal of an override.
type arming struct {
	enabled redfish.BootSourceOverrideEnabled
	// targets are the names for the device.
	targets []redfish.BootSourceOverrideTarget
	uri     text
}

// kept returns the modes to keep. A BMC may leave Legacy for HTTP boot, which only UEFI has.
func (a arming) kept(modes bootModes) bootModes {
	if a.uri != "" && modes.next.is("Legacy") {
		return bootModes{}
	}
	return modes
}

// spellings always have both Enabled and Target: Supermicro ignores one without the other.
func (a arming) spellings(v bootView, modes bootModes) []spelling {
	var uri []byte
	if a.uri != "" {
		uri, _ = json.Marshal(a.uri) // A string always encodes.
	}
	modes, places := a.kept(modes), v.places(v.pending.overrides())
	var all []spelling
	for _, target := range a.targets {
		form := override{Enabled: a.enabled, Target: target, URI: literal(uri)}
		for _, place := range places {
			all = append(all, v.spell(place, modes, form)...)
		}
		// The address may be written in one place, and the override in the other.
		for i, place := range places {
			if other := places[len(places)-1-i]; a.uri != "" && v.at(place).URI != nil && v.at(other).URI == nil {
				all = append(all, spelling{override{URI: form.URI}, place})
				all = append(all, v.spell(other, modes, override{Enabled: form.Enabled, Target: target})...)
			}
		}
	}
	return all
}

func (a arming) needs(v bootView, change bootChange, s spelling) bool {
	if s.override == (override{Mode: s.Mode}) {
		return a.kept(change.modes).changedTo(v) != ""
	}
	// Another name may be another device, so it is tried only if this one was refused.
	return s.Target == "" || !change.acknowledged || s.Target == change.target
}

func (a arming) reached(v bootView, change bootChange) bool {
	return a.shown(v, change) != nil && a.flaw(v, change) == ""
}

// shown returns the settings that show the accepted target, or nil.
func (arming) shown(v bootView, change bootChange) *boot {
	for _, b := range []*boot{&v.pending, &v.current} {
		if b.armed() && b.Target.is(string(change.target)) {
			return b
		}
	}
	return nil
}

// flaw says what is wrong with an override that shows the target.
func (a arming) flaw(v bootView, change bootChange) string {
	switch shown, mode := a.shown(v, change), a.kept(change.modes).changedTo(v); {
	case shown == nil:
		return ""
	case a.uri != "" && v.uri() != a.uri:
		return "not the HttpBootUri, so install by virtual media or PXE"
	case shown.Enabled != "" && !shown.Enabled.is(string(a.enabled)):
		return fmt.Sprintf("as %s and not for one boot", shown.Enabled.clean())
	case mode != "":
		return fmt.Sprintf("changed the boot mode to %s, so restore that on the BMC", mode.clean())
	default:
		return ""
	}
}

// clearing is the goal of no override.
type clearing struct {
	// uri is removed if the BMC still has it.
	uri text
}

func (c clearing) spellings(v bootView, modes bootModes) []spelling {
	const disabled, none = redfish.DisabledBootSourceOverrideEnabled, redfish.NoneBootSourceOverrideTarget
	var all, tidying []spelling
	for _, place := range v.places(v.pending.armed() || v.pending.overrides() && !v.current.armed()) {
		forms := []override{{Enabled: disabled, Target: none}, {Enabled: disabled}}
		if b := v.at(place); b.overrides() && *b.Target != "" && !b.Target.is("None") {
			forms = append(forms, override{Enabled: disabled, Target: redfish.BootSourceOverrideTarget(*b.Target)})
		}
		all = append(all, v.spell(place, modes, append(forms, override{Target: none})...)...)
		if c.uri != "" {
			tidying = append(tidying, v.spell(place, modes, override{URI: `null`}, override{URI: `""`})...)
		}
	}
	return append(all, tidying...)
}

func (c clearing) needs(v bootView, change bootChange, s spelling) bool {
	switch {
	case s.Mode != "" && change.modes.changedTo(v) != "":
		return true
	case s.URI != "":
		// An armed boot without its address would go wherever DHCP sends it.
		return v.uri() == c.uri && !v.armed()
	default:
		return v.armed() && s.override != override{Mode: s.Mode}
	}
}

func (c clearing) reached(v bootView, change bootChange) bool {
	return !v.armed() && change.modes.changedTo(v) == "" && (c.uri == "" || v.uri() != c.uri)
}
