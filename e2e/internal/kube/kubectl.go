package kube

import "slices"

// InNamespace adds a namespace to the arguments of kubectl: after a plugin's name, as kubectl demands, and before any "--".
func InNamespace(namespace string, args []string) []string {
	return slices.Insert(slices.Clone(args), min(1, len(args)), "--namespace="+namespace)
}
