// Package plugin tests kubectl rackyard against the real operators.
package plugin
