package redfishsim

import (
	"net/http"
	"strings"
)

// anyMedia is the manager's virtual media. Manager 1 serves system 1.
const anyMedia = rootPath + "/Managers/{system}/VirtualMedia"

type slot struct {
	ID         string `json:"@odata.id"`
	MediaTypes []string
	Image      string
	Inserted   bool
	Actions    map[string]action `json:",omitempty"`

	// Only the slot that is wired to the host holds an image.
	wired, readOnly bool
}

type media struct {
	Image                *string
	Inserted             *bool
	WriteProtected       *bool
	TransferProtocolType string
}

func (b *BMC) slot(r *http.Request, h *host) slot {
	s := slot{ID: strings.Split(r.URL.Path, "/Actions/")[0], MediaTypes: []string{"CD", "DVD"}, wired: true}
	first := r.PathValue("slot") == "1"
	switch {
	case b.has(MediaUnderBoth) && strings.HasPrefix(s.ID, managerPath):
		s.wired = false
	case first && b.has(FloppyFirst):
		s.MediaTypes, s.wired = []string{"Floppy", "USBStick"}, false
	case first && b.has(CiscoSlots):
		s.wired, s.readOnly = false, true
	case b.has(CiscoSlots):
		s.MediaTypes = []string{"DVD"}
	}
	if s.wired {
		s.Image, s.Inserted = h.Image, h.Image != ""
	}
	if !s.readOnly && !b.has(NoMediaActions) {
		s.Actions = map[string]action{
			"#VirtualMedia.InsertMedia": {Target: s.ID + "/Actions/VirtualMedia.InsertMedia"},
			"#VirtualMedia.EjectMedia":  {Target: s.ID + "/Actions/VirtualMedia.EjectMedia"},
		}
	}
	return s
}

func (b *BMC) getSlots(w http.ResponseWriter, r *http.Request, _ *host) {
	ids := []string{"1"}
	if b.has(FloppyFirst, CiscoSlots) {
		ids = append(ids, "2")
	}
	send(w, http.StatusOK, members(r.URL.Path, ids...))
}

func (b *BMC) getSlot(w http.ResponseWriter, r *http.Request, h *host) {
	send(w, http.StatusOK, b.slot(r, h))
}

func (b *BMC) patchSlot(w http.ResponseWriter, r *http.Request, h *host) {
	s := b.slot(r, h)
	if s.readOnly || !b.has(NoMediaActions) {
		b.fail(w, http.StatusMethodNotAllowed, "Base.1.8.OperationNotAllowed", "PATCH is not allowed.")
		return
	}
	body, ok := receive[media](b, w, r)
	switch {
	case !ok:
	case body.Inserted == nil:
		b.badRequest(w, "PropertyMissing", "Inserted is required.")
	case *body.Inserted:
		b.insert(w, h, s, body)
	default:
		load(w, h, s, "")
	}
}

func (b *BMC) actOnSlot(w http.ResponseWriter, r *http.Request, h *host) {
	s := b.slot(r, h)
	if _, offered := s.Actions["#"+r.PathValue("action")]; !offered {
		b.notFound(w)
		return
	}
	ejecting := r.PathValue("action") == "VirtualMedia.EjectMedia"
	if ejecting && !b.has(EjectNeedsBody) {
		load(w, h, s, "")
		return
	}
	body, ok := receive[media](b, w, r)
	switch {
	case !ok:
	case ejecting:
		load(w, h, s, "")
	default:
		b.insert(w, h, s, body)
	}
}

func (b *BMC) insert(w http.ResponseWriter, h *host, s slot, body media) {
	switch {
	case body.Image == nil:
		b.badRequest(w, "ActionParameterMissing", "Image is required.")
	case b.has(MinimalInsert) && (body.Inserted != nil || body.WriteProtected != nil):
		b.badRequest(w, "PropertyNotWritable", "Inserted and WriteProtected are read-only.")
	case b.has(NeedTransferProtocol) && body.TransferProtocolType == "":
		b.badRequest(w, "ActionParameterMissing", "The action requires the parameter TransferProtocolType.")
	case s.Inserted:
		b.badRequest(w, "ResourceAlreadyExists", "The slot is not empty.")
	default:
		load(w, h, s, *body.Image)
	}
}

func load(w http.ResponseWriter, h *host, s slot, image string) {
	if s.wired {
		h.Image = image
	}
	w.WriteHeader(http.StatusNoContent)
}
