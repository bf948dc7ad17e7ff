// Package hostname has the rules by which the operators and the plugin compare the names of hosts.
package hostname

import (
	"net/netip"
	"slices"
	"strings"
)

// Normal is the form in which names are compared.
func Normal(name string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".")
}

// Short is Normal without the domain. An IP address stays whole.
func Short(name string) string {
	name = Normal(name)
	if _, err := netip.ParseAddr(name); err != nil {
		name, _, _ = strings.Cut(name, ".")
	}
	return name
}

// Find returns the objects that a person means by a name: the one of that name, or else those
// with that full host name, or else those with that short one. It never matches part of a name.
func Find[T interface{ GetName() string }](objects []T, name string, hostNames func(T) []string) []T {
	if name = Normal(name); name == "" {
		return nil
	}
	var full, short []T
	for _, obj := range objects {
		switch own := hostNames(obj); {
		case obj.GetName() == name:
			return []T{obj}
		case slices.ContainsFunc(own, func(n string) bool { return Normal(n) == name }):
			full = append(full, obj)
		case slices.ContainsFunc(own, func(n string) bool { return Short(n) == name }):
			short = append(short, obj)
		}
	}
	if len(full) > 0 {
		return full
	}
	return short
}
