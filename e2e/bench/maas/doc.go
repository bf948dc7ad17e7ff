// Package maas measures the Cluster API provider against a simulated MAAS.
package maas
