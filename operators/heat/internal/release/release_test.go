package release_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/operators/heat/internal/release"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text, name string
		heat       int
	}{
		{"yoga", "Yoga", 18}, {" ZED\n", "Zed", 19}, {"2022.2", "Zed", 19}, {"Antelope", "2023.1", 20},
		{"2025.1", "2025.1", 24}, {"flamingo", "2025.2", 25}, {"2031.2", "2031.2", 37},
	} {
		r, err := release.Parse(c.text)
		require.NoError(t, err)
		assert.Equal(t, c.name, r.String())
		assert.Equal(t, c.heat, r.HeatMajor(), c.text)
	}
	for _, text := range []string{"", "xena", "2021.2", "2025.3", "2025.0", "2025", "2025.1.1", "master"} {
		_, err := release.Parse(text)
		assert.Error(t, err, text)
	}
}

func TestCheckUpgrade(t *testing.T) {
	for _, c := range []struct{ from, to, refusal string }{
		{"Zed", "Zed", ""},
		{"2025.1", "2025.2", ""},
		{"2025.1", "2026.1", ""},
		{"2026.1", "2027.1", ""},
		{"2025.2", "2025.1", "2025.1 is a downgrade from 2025.2"},
		{"Zed", "2023.2", "2023.2 skips 2023.1"},
		{"2024.1", "2025.1", "2025.1 skips 2024.2"},
		{"2025.1", "2026.2", "2026.2 skips 2026.1"},
		{"2025.2", "2026.2", "2026.2 skips 2026.1"},
	} {
		from, err := release.Parse(c.from)
		require.NoError(t, err)
		to, err := release.Parse(c.to)
		require.NoError(t, err)
		if err := release.CheckUpgrade(from, to); c.refusal == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.refusal)
		}
	}
}
