package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

func TestChoice(t *testing.T) {
	light := lab.Settings{Profile: lab.Light, Cluster: lab.Native}
	onKind := lab.Settings{Profile: lab.Full, Cluster: lab.Kind}
	for name, tt := range map[string]struct {
		asked, want choice
		running     lab.Settings
		problem     string
	}{
		"the default":              {want: choice{lab.Light, lab.Native}},
		"as people type it":        {asked: choice{" Full", "KIND "}, want: choice{lab.Full, lab.Kind}},
		"whatever runs":            {running: onKind, want: choice{lab.Full, lab.Kind}},
		"light gives way":          {running: light, asked: choice{profile: lab.Full}, want: choice{lab.Full, lab.Native}},
		"full does not":            {running: onKind, asked: choice{lab.Light, lab.Native}, problem: "make lab-down"},
		"nor does it change nodes": {running: onKind, asked: choice{lab.Full, lab.Native}, problem: "CLUSTER=kind is running"},
		"an unknown profile":       {asked: choice{profile: "heavy"}, problem: `light or full, not "heavy"`},
		"an unknown cluster":       {asked: choice{cluster: "k3s"}, problem: `native or kind, not "k3s"`},
		"kind without pods":        {asked: choice{cluster: lab.Kind}, problem: "needs LAB=full"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := tt.asked.resolve(tt.running)
			if tt.problem != "" {
				require.ErrorContains(t, err, tt.problem)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, tt.want, got)
		})
	}
}

// A need that names nothing is ignored when the lab starts, so a typing error would be a race.
func TestComponentsNeedOnlyWhatExists(t *testing.T) {
	for _, cluster := range []lab.Cluster{lab.Native, lab.Kind} {
		all := components(cluster)
		for _, component := range all {
			assert.Subset(t, lab.Names(all), component.Needs, "%s on %s", component.Name, cluster)
		}
	}
}
