// Package fleet measures the hypervisor operator on a large simulated cloud.
package fleet
