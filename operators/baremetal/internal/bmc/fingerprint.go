package bmc

import (
	"regexp"
	"strings"
)

// Fingerprint identifies hardware as far as its BMC allows. Any part may be empty.
type Fingerprint struct {
	UUID   string `json:"uuid,omitempty"`
	Serial string `json:"serial,omitempty"`
	// MAC stands in where there is neither a UUID nor a serial number.
	MAC string `json:"mac,omitempty"`
	// PackedSerial is what a 6-bit or BCD serial number reads as when it is not unpacked,
	// if that differs from Serial. A stored pin may hold it in place of the serial number.
	PackedSerial string `json:"-"`
}

// placeholder matches what firmware says when nobody has programmed a value.
var placeholder = regexp.MustCompile(`(?i)^([0 .-]*|[f-]+|x+|n/?a|none|null|empty|unknown|default string|to be filled.*|` +
	`not (available|specified|applicable)|(system|chassis) serial number|0?1234567890?|` +
	`03000200-0400-0500-0006-000700080009|00020003-0004-0005-0006-000700080009)$`)

// NewFingerprint leaves out the values that identify nothing.
func NewFingerprint(uuid, serial string) Fingerprint {
	return Fingerprint{UUID: strings.ToLower(meaningful(uuid)), Serial: meaningful(serial)}
}

func meaningful(value string) string {
	if value = Clean(value); placeholder.MatchString(value) {
		return ""
	}
	return value
}

// Matches reports whether the two have a part in common and disagree in none.
// Some BMCs blank a part while the server starts, which alone is no swap.
func (f Fingerprint) Matches(other Fingerprint) bool {
	shared := false
	for _, pair := range [][2]string{{f.UUID, other.UUID}, {f.Serial, other.Serial}, {f.MAC, other.MAC}} {
		if pair[0] == "" || pair[1] == "" {
			continue
		}
		if !strings.EqualFold(pair[0], pair[1]) {
			return false
		}
		shared = true
	}
	return shared
}

// Parts lists the parts that are known, each with its name.
func (f Fingerprint) Parts() []string {
	var parts []string
	for _, part := range [][2]string{{"UUID", f.UUID}, {"serial", f.Serial}, {"MAC", f.MAC}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	return parts
}

func (f Fingerprint) String() string {
	if f == (Fingerprint{}) {
		return "no identity"
	}
	return strings.Join(f.Parts(), ", ")
}
