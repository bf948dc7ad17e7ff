// Package movable knows which servers Nova can move in which way, and at what harm.
//
// Facts are read from the cloud (read.go). The decisions are pure: what a server's devices rule
// out (judge.go), and how a drain moves it (choose.go).
package movable

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
)

// Facts are what a server has that bears on moving it.
type Facts struct {
	VTPM bool
	// HostOwnedTPMKey is hw:tpm_secret_security=host, with which Nova live-migrates a vTPM from 2026.1.
	HostOwnedTPMKey bool
	EncryptedMemory bool
	EncryptedVolume bool
	Accelerator     bool
	AcceleratorPort bool
	// PassthroughPort is a port that Nova unplugs for a live migration.
	PassthroughPort bool
	PCIDevice       bool
	Share           bool
	// StaleAttachment is the ID of a volume attachment that Nova has lost track of. See AddAttachments.
	StaleAttachment string

	// Gaps are the lookups that gave no answer.
	Gaps []Gap
}

// A Lookup is one question to the cloud about a server. Its value completes "Not checked for".
type Lookup string

// The lookups.
const (
	Ports   Lookup = "SR-IOV and accelerator ports"
	Volumes Lookup = "encrypted volumes"
	Image   Lookup = "a vTPM or encrypted memory that the image asks for"
	Shares  Lookup = "Manila shares"
	// Attachments is not part of Read.
	Attachments Lookup = "volumes that are attached twice"
)

// Gap is a lookup without an answer.
type Gap struct {
	Lookup Lookup
	// Cause is the same for all servers that have this gap.
	Cause string
	// Err is set if asking again may help.
	Err error
}

// maxUnchecked is the most that a status holds.
const maxUnchecked = 16

// Unchecked words the gaps of some servers, with one sentence for each lookup and cause.
func Unchecked(servers map[string]Facts) []string {
	var sentences []string
	for _, facts := range servers {
		for _, gap := range facts.Gaps {
			sentences = append(sentences, "Not checked for "+string(gap.Lookup)+": "+gap.Cause)
		}
	}
	slices.Sort(sentences)
	sentences = slices.Compact(sentences)
	return sentences[:min(len(sentences), maxUnchecked)]
}

// Of returns the facts that a server's own record shows.
func Of(server *nova.Server) Facts {
	specs := server.Flavor.ExtraSpecs
	facts := Facts{
		VTPM:            specs["hw:tpm_version"] != "",
		HostOwnedTPMKey: specs["hw:tpm_secret_security"] == "host",
		EncryptedMemory: isTrue(specs["hw:mem_encryption"]),
		Accelerator:     specs["accel:device_profile"] != "",
		PCIDevice:       specs["pci_passthrough:alias"] != "",
	}
	facts.addImage(server.ImageProperties)
	return facts
}

func (f *Facts) addImage(image nova.ImageProperties) {
	f.VTPM = f.VTPM || image["hw_tpm_version"] != ""
	f.EncryptedMemory = f.EncryptedMemory || isTrue(image["hw_mem_encryption"])
}

func (f *Facts) addPort(port nova.Port) {
	switch port.VNICType {
	case nova.VNICAcceleratorDirect, nova.VNICAcceleratorDirectPhysical:
		f.AcceleratorPort = true
	case nova.VNICDirect, nova.VNICDirectPhysical, nova.VNICVDPA, nova.VNICRemoteManaged:
		f.PassthroughPort = true
	}
}

// WithRefusal adds what Nova's refusal of a move gives away. That is how a share shows that we may not list.
func (f Facts) WithRefusal(text string) Facts {
	f.Share = cmp.Or(f.Share, strings.Contains(text, "instances that have shares"))
	f.AcceleratorPort = cmp.Or(f.AcceleratorPort, strings.Contains(text, "Ports that have accelerators"))
	f.VTPM = cmp.Or(f.VTPM, strings.Contains(text, "vTPM-enabled instance"))
	f.EncryptedMemory = cmp.Or(f.EncryptedMemory, strings.Contains(text, "SEV-enabled instance"))
	return f
}

// isTrue reads a boolean as oslo.utils does.
func isTrue(value string) bool {
	return slices.Contains([]string{"1", "t", "true", "on", "y", "yes"}, strings.ToLower(strings.TrimSpace(value)))
}
