// Package monitoring checks the alerts and the dashboard against running operators.
package monitoring
