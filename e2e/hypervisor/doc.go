// Package hypervisor tests the hypervisor operator in the lab, against the real Nova.
package hypervisor
