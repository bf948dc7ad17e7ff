// Package maas tests the provider under Cluster API's real managers, against a simulated MAAS.
package maas
