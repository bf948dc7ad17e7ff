package link

import (
	"slices"
	"strings"

	"github.com/google/uuid"
)

const (
	minSerialLength = 5
	// sampleUUID is what some boards ship with.
	sampleUUID = "03000200-0400-0500-0006-000700080009"
)

// Hardware is a machine's SMBIOS identity, from its BMC or over SSH. A placeholder is left out.
type Hardware struct{ UUID, SerialNumber string }

// NewHardware gives all spellings of one identity the same text.
func NewHardware(systemUUID, serialNumber string) Hardware {
	var h Hardware
	if id, err := uuid.Parse(strings.TrimSpace(systemUUID)); err == nil && id != uuid.Nil && id != uuid.Max && anyByteOrder(id) != anyByteOrder(uuid.MustParse(sampleUUID)) {
		h.UUID = anyByteOrder(id)
	}
	serial := strings.ToUpper(strings.TrimSpace(serialNumber))
	// Those like "To be filled by O.E.M." have no digit.
	const counting = "01234567890"
	isCounting := strings.Contains(counting, serial)
	if len(serial) >= minSerialLength && strings.ContainsAny(serial, "123456789") && !isCounting && strings.Trim(serial, serial[:1]) != "" {
		h.SerialNumber = serial
	}
	return h
}

// anyByteOrder is the same for a UUID in RFC 4122's order, in SMBIOS's, whose first three fields are reversed, and in IPMI's, which reverses it all.
func anyByteOrder(id uuid.UUID) string {
	reversed := id
	slices.Reverse(reversed[:])
	var spellings []string
	for _, spelling := range []uuid.UUID{id, reversed} {
		// The fields can be swapped before or after the whole is reversed.
		front, back := spelling, spelling
		swapFields(front[:])
		slices.Reverse(back[:])
		swapFields(back[:])
		slices.Reverse(back[:])
		both := back
		swapFields(both[:])
		spellings = append(spellings, spelling.String(), front.String(), back.String(), both.String())
	}
	return slices.Min(spellings)
}

func swapFields(id []byte) {
	slices.Reverse(id[0:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
}

// Keys returns the values under which an index finds the hardware, the UUID first.
func (h Hardware) Keys() []string {
	return slices.DeleteFunc([]string{h.UUID, h.SerialNumber}, func(key string) bool { return key == "" })
}

// Shares returns what shows two identities to be one machine's, or "". The systems of one
// enclosure may share a serial number, so that counts only where a UUID is missing.
func (h Hardware) Shares(other Hardware) Kind {
	switch {
	case h.UUID != "" && h.UUID == other.UUID:
		return UUID
	case (h.UUID == "" || other.UUID == "") && h.SerialNumber != "" && h.SerialNumber == other.SerialNumber:
		return SerialNumber
	default:
		return ""
	}
}
