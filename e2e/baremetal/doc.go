// Package baremetal tests the baremetal operator in the lab, against OpenIPMI's
// ipmi_sim, real iPXE in QEMU, and the Redfish simulator.
package baremetal
