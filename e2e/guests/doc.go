// Package guests tests the hypervisor operator on real hosts, with a witness on each guest.
package guests
