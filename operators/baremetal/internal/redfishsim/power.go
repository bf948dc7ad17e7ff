package redfishsim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

func powerState(on bool) string {
	if on {
		return "On"
	}
	return "Off"
}

func (b *BMC) resetTypes() []string {
	if b.has(MinimalResets) {
		return []string{"On", "Off", "ForceOff"}
	}
	return []string{"On", "ForceOn", "ForceOff", "GracefulShutdown"}
}

func (b *BMC) reset(w http.ResponseWriter, r *http.Request, h *host) {
	body, ok := receive[struct{ ResetType string }](b, w, r)
	if !ok {
		return
	}
	on := strings.HasSuffix(body.ResetType, "On")
	graceful := !on && body.ResetType != "ForceOff"
	switch {
	case !slices.Contains(b.resetTypes(), body.ResetType):
		b.badRequest(w, "ActionParameterValueNotInList", "ResetType "+body.ResetType+" is not supported.")
	case h.Power == powerState(on) && b.has(ConflictWhenThere):
		b.fail(w, http.StatusConflict, "IDRAC.2.8.PSU501", "Server is already powered "+h.Power+".")
	case on && h.justOff && b.has(ConflictAfterOff):
		h.justOff = false
		b.fail(w, http.StatusConflict, "Base.1.8.ResourceInUse", "The last power change has not settled.")
	default:
		h.Resets = append(h.Resets, body.ResetType)
		ignored := b.has(IgnoreResets) || graceful && b.has(IgnoreShutdown)
		if !ignored {
			b.switchPower(h, on)
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func (b *BMC) switchPower(h *host, on bool) {
	if strings.HasSuffix(h.Power, powerState(on)) {
		return
	}
	var delay time.Duration
	if b.has(SlowPower) {
		delay = b.config.Transition
	}
	if delay == 0 && b.config.OnPower == nil {
		b.arrive(h, on)
		return
	}
	h.Power = "Powering" + powerState(on)
	time.AfterFunc(delay, func() { b.finishSwitch(h, on) })
}

func (b *BMC) finishSwitch(h *host, on bool) {
	b.switching.Lock()
	defer b.switching.Unlock()
	if b.config.OnPower != nil && b.config.OnPower(h.ID, on) != nil {
		b.change(func() { h.Power = powerState(!on) })
		return
	}
	b.change(func() { b.arrive(h, on) })
}

func (b *BMC) arrive(h *host, on bool) {
	h.Power, h.justOff = powerState(on), !on
	if !on {
		return
	}
	h.Boots = append(h.Boots, b.bootSource(h))
	if h.enabled == "Once" {
		h.enabled, h.target = "Disabled", "None"
	}
}

func (b *BMC) bootSource(h *host) string {
	virtualCD := "Cd"
	if b.has(SupermicroBoot) {
		virtualCD = "UsbCd"
	}
	switch {
	case h.enabled == "Disabled":
		return "Hdd"
	case h.target == virtualCD && h.Image != "":
		return "Cd " + h.Image
	case h.target == "UefiHttp":
		return "UefiHttp " + h.httpBootURI
	case h.target == "Pxe" || h.target == "BiosSetup":
		return h.target
	default:
		return "Hdd"
	}
}

type boot struct {
	Enabled     string   `json:"BootSourceOverrideEnabled,omitempty"`
	Modes       []string `json:"BootSourceOverrideEnabled@Redfish.AllowableValues,omitempty"`
	Target      string   `json:"BootSourceOverrideTarget,omitempty"`
	Targets     []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues,omitempty"`
	HTTPBootURI string   `json:"HttpBootUri,omitempty"`
	BootOrder   []string `json:",omitempty"`
}

type settings struct{ Boot boot }

func (b *BMC) boot(h *host) boot {
	state := boot{BootOrder: []string{"Boot0001"}}
	if b.has(NoBootOverride) {
		return state
	}
	state.Enabled, state.Target, state.HTTPBootURI = h.enabled, h.target, h.httpBootURI
	state.Modes = []string{"Disabled", "Once"}
	if !b.has(NoContinuous) {
		state.Modes = append(state.Modes, "Continuous")
	}
	state.Targets = []string{"None", "Pxe", "Hdd", "Cd", "BiosSetup", "UefiHttp"}
	if b.has(SupermicroBoot) {
		state.Targets = append(state.Targets, "UsbCd")
	}
	return state
}

func (b *BMC) getSettings(w http.ResponseWriter, _ *http.Request, h *host) {
	pending := b.boot(h)
	if !b.has(BootInSettings) {
		pending = boot{BootOrder: pending.BootOrder}
	}
	send(w, http.StatusOK, settings{pending})
}

func (b *BMC) patchBoot(w http.ResponseWriter, r *http.Request, h *host) {
	body, ok := receive[settings](b, w, r)
	if !ok {
		return
	}
	want, allowed := body.Boot, b.boot(h)
	switch {
	case strings.HasSuffix(r.URL.Path, "/Settings") != b.has(BootInSettings):
		b.badRequest(w, "PropertyNotWritable", "The boot override can't be set here.")
	case want.Enabled != "" && !slices.Contains(allowed.Modes, want.Enabled),
		want.Target != "" && !slices.Contains(allowed.Targets, want.Target):
		b.badRequest(w, "PropertyValueNotInList", "The boot override is not supported.")
	case want.Enabled == "" && b.has(SupermicroBoot):
		w.WriteHeader(http.StatusNoContent)
	default:
		h.enabled, h.target = cmp.Or(want.Enabled, h.enabled), cmp.Or(want.Target, h.target)
		h.httpBootURI = cmp.Or(want.HTTPBootURI, h.httpBootURI)
		w.WriteHeader(http.StatusNoContent)
	}
}
