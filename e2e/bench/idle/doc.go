// Package idle measures what each operator costs with nothing to do.
package idle
