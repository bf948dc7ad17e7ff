package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

func TestChoice(t *testing.T) {
	light := lab.Variant{Profile: lab.Light, Cluster: lab.Native, OpenStack: lab.Epoxy}
	full := lab.Variant{Profile: lab.Full, Cluster: lab.Native, OpenStack: lab.Epoxy}
	oldOnKind := lab.Variant{Profile: lab.Full, Cluster: lab.Kind, OpenStack: lab.Zed}
	for name, tt := range map[string]struct {
		asked         choice
		running, want lab.Variant
		problem       string
	}{
		"the default":              {want: light},
		"as people type it":        {asked: choice{" Full", "KIND ", "Zed"}, want: oldOnKind},
		"a release by its name":    {asked: choice{Profile: lab.Full, OpenStack: "Epoxy"}, want: full},
		"whatever runs":            {running: oldOnKind, want: oldOnKind},
		"light gives way":          {running: light, asked: choice{Profile: lab.Full}, want: full},
		"full does not":            {running: full, asked: choice(light), problem: "make lab-down"},
		"nor does it change nodes": {running: oldOnKind, asked: choice{Cluster: lab.Native}, problem: "CLUSTER=kind OPENSTACK=zed is running"},
		"nor its release":          {running: full, asked: choice{OpenStack: lab.Zed}, problem: "OPENSTACK=2025.1 is running"},
		"an unknown profile":       {asked: choice{Profile: "heavy"}, problem: `light or full, not "heavy"`},
		"an unknown cluster":       {asked: choice{Cluster: "k3s"}, problem: `native or kind, not "k3s"`},
		"an unknown release":       {asked: choice{OpenStack: "yoga"}, problem: `2025.1 or zed, not "yoga"`},
		"kind without pods":        {asked: choice{Cluster: lab.Kind}, problem: "CLUSTER=kind needs LAB=full"},
		"zed without OpenStack":    {asked: choice{OpenStack: lab.Zed}, problem: "OPENSTACK=zed needs LAB=full"},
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
