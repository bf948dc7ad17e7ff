// Package dataplane measures the dataplane operator: a real run against
// ansible-playbook, and a large Role.
package dataplane
