package redfish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stmcginnis/gofish/redfish"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// changeLifetime is how long an interrupted change is resumed. After that, a
// different boot mode may be someone's wish, and not our doing.
const changeLifetime = 15 * time.Minute

// bootView is a system's boot settings in the two places that a BMC may keep them.
type bootView struct {
	system  system
	current boot
	// pending is what the Settings object shows, if there is one.
	pending boot
}

func (c *Client) readBoot(ctx context.Context, path string) (bootView, error) {
	s, err := c.system(ctx, path)
	if err != nil {
		return bootView{}, err
	}
	settings, _, err := get[system](ctx, c, s.Settings.SettingsObject)
	if err != nil && !isAbsent(err) {
		return bootView{}, err
	}
	return bootView{system: s, current: *cmp.Or(s.Boot, &boot{}), pending: *cmp.Or(settings.Boot, &boot{})}, nil
}

func (b *boot) overrides() bool { return b != nil && b.Target != nil }

func (b *boot) armed() bool {
	return b.overrides() && *b.Target != "" && !b.Target.is("None") && !b.Enabled.is("Disabled")
}

func (v bootView) armed() bool { return v.current.armed() || v.pending.armed() }

func (v bootView) at(place link) *boot {
	if place == v.system.Self {
		return &v.current
	}
	return &v.pending
}

// places lists where to write.
func (v bootView) places(settingsFirst bool) []link {
	switch settings := v.system.Settings.SettingsObject; {
	case settings == "" || settings == v.system.Self:
		return []link{v.system.Self}
	case settingsFirst:
		return []link{settings, v.system.Self}
	default:
		return []link{v.system.Self, settings}
	}
}

// uri is the address that the next boot would use.
func (v bootView) uri() text {
	return cmp.Or(*cmp.Or(v.pending.URI, new(text)), *cmp.Or(v.current.URI, new(text)))
}

// bootModes are the system's mode, and that of its next boot. Each is UEFI, Legacy or empty.
type bootModes struct{ current, next text }

func (v bootView) modes() bootModes {
	known := func(mode text) text {
		if mode.is("UEFI") || mode.is("Legacy") {
			return mode
		}
		return ""
	}
	return bootModes{current: known(v.current.Mode), next: cmp.Or(known(v.pending.Mode), known(v.current.Mode))}
}

// changedTo returns a mode in v that differs from m's, or "".
func (m bootModes) changedTo(v bootView) text {
	switch now := v.modes(); {
	case m.next != "" && now.next != "" && now.next != m.next:
		return now.next
	case m.current != "" && now.current != m.current && now.current != m.next:
		return now.current
	default:
		return ""
	}
}

// override is the body of a boot PATCH.
type override struct {
	Enabled redfish.BootSourceOverrideEnabled `json:"BootSourceOverrideEnabled,omitempty"`
	Target  redfish.BootSourceOverrideTarget  `json:"BootSourceOverrideTarget,omitempty"`
	Mode    text                              `json:"BootSourceOverrideMode,omitempty"`
	URI     literal                           `json:"HttpBootUri,omitempty"`
}

// literal is JSON that is sent as it is. Unlike json.RawMessage, it is comparable.
type literal string

func (l literal) MarshalJSON() ([]byte, error) { return []byte(l), nil }

// spelling is one way to ask for a change.
type spelling struct {
	override

	place link
}

// spell returns each form without and with the boot mode, and then the mode alone.
// Some BMCs refuse the mode, and others need it: Supermicro turns to Legacy without it.
func (v bootView) spell(place link, modes bootModes, forms ...override) []spelling {
	mode := modes.next
	if place == v.system.Self {
		mode = modes.current
	}
	var plain, withMode []spelling
	for _, form := range forms {
		plain = append(plain, spelling{form, place})
		form.Mode = mode
		withMode = append(withMode, spelling{form, place})
	}
	alone := []spelling{{override{Mode: mode}, place}}
	switch {
	case mode == "":
		return plain
	case v.system.isSupermicro():
		return slices.Concat(withMode, plain, alone)
	default:
		return slices.Concat(plain, withMode, alone)
	}
}

// bootGoal is a state of the boot settings, and the ways to ask for it.
type bootGoal interface {
	spellings(bootView, bootModes) []spelling
	// needs reports whether a spelling could still help.
	needs(bootView, bootChange, spelling) bool
	reached(bootView, bootChange) bool
}

// bootChange is how far a goal has come. It outlives a call that a task or a
// busy BMC interrupts, so that the next goes on from there, and knows the mode to restore.
type bootChange struct {
	goal    string
	modes   bootModes
	at      spelling
	touched time.Time
	// wrote means that the BMC may have acted, so that modes can't be read anew.
	wrote bool

	// target is the one that the BMC accepted.
	target                   redfish.BootSourceOverrideTarget
	systemTook, settingsTook bool
	// acknowledged means that some write drew no complaint.
	acknowledged bool
	// refusal is the most telling one.
	refusal error
}

func (change *bootChange) note(v bootView, answer error) {
	if change.at.Enabled == "" && change.at.Target == "" {
		return // The mode or the address alone says nothing of the override.
	}
	if wasAccepted(answer) {
		change.target = cmp.Or(change.at.Target, change.target)
		change.systemTook = change.systemTook || change.at.place == v.system.Self
		change.settingsTook = change.settingsTook || change.at.place != v.system.Self
	}
	if answer == nil {
		change.acknowledged = true
	} else if change.refusal == nil || mentions(change.refusal, "FutureState") {
		change.refusal = answer
	}
}

func (change bootChange) complaint() string {
	if change.refusal == nil {
		return ""
	}
	return ": " + change.refusal.Error()
}

// changeBoot tries one spelling after another until a read shows the goal. It
// returns the last view, and an error only if it was interrupted.
func (c *Client) changeBoot(ctx context.Context, view bootView, goal bootGoal) (bootChange, bootView, error) {
	path := string(view.system.Self)
	change := c.resumeChange(view, goal)
	spellings := goal.spellings(view, change.modes)
	for _, next := range spellings[max(slices.Index(spellings, change.at), 0):] {
		if !goal.needs(view, change, next) {
			continue
		}
		answer := patch(ctx, c, next.place, struct{ Boot override }{next.override})
		change.at, change.touched = next, time.Now()
		change.wrote = change.wrote || wasAccepted(answer) || !bmc.WasRefused(answer)
		c.bootChanges.put(path, change)
		if answer != nil && !declined(answer) {
			return change, view, answer
		}
		if change.note(view, answer); !wasAccepted(answer) {
			continue
		}
		after, err := c.readBoot(ctx, path)
		if err != nil {
			return change, view, err
		}
		if view = after; goal.reached(view, change) {
			break
		}
	}
	c.bootChanges.drop(path)
	return change, view, nil
}

func (c *Client) resumeChange(view bootView, goal bootGoal) bootChange {
	change, _ := c.bootChanges.get(string(view.system.Self))
	if time.Since(change.touched) > changeLifetime {
		change = bootChange{}
	}
	if name := fmt.Sprintf("%#v", goal); change.goal != name {
		change = bootChange{goal: name, modes: change.modes, wrote: change.wrote}
	}
	if !change.wrote {
		change.modes = view.modes()
	}
	return change
}
