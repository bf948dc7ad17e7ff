// Package rollout counts how often a rollout moves each server.
package rollout
