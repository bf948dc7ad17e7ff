package hostname_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackyard/rackyard/internal/hostname"
)

type host struct{ name, fqdn string }

func (h host) GetName() string { return h.name }

func TestFind(t *testing.T) {
	east, west, c10, byAddress := host{"east", "c1.east.test"}, host{"west", "C1.West.Test."}, host{"c10", "east"}, host{"old", "127.0.0.9"}
	for name, want := range map[string][]host{
		"east":           {east},
		" c1.WEST.test.": {west}, //nolint:gocritic // People paste the space.
		"c1":             {east, west},
		"c1.north.test":  nil,
		"c":              nil,
		"127":            nil,
		"127.0.0.9":      {byAddress},
		"":               nil,
	} {
		assert.Equal(t, want, hostname.Find([]host{c10, east, west, byAddress}, name, func(h host) []string { return []string{h.fqdn, ""} }), name)
	}
}
