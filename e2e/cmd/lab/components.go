package main

import (
	"context"

	"github.com/rackyard/rackyard/e2e/internal/component/certmanager"
	"github.com/rackyard/rackyard/e2e/internal/component/controlplane"
	"github.com/rackyard/rackyard/e2e/internal/component/kind"
	"github.com/rackyard/rackyard/e2e/internal/component/node"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
	"github.com/rackyard/rackyard/e2e/internal/component/operator"
	"github.com/rackyard/rackyard/e2e/internal/demo"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// components is everything that a lab can have.
func components(cluster lab.Cluster) []lab.Component {
	kubernetes := []lab.Component{controlplane.Component, node.Component}
	if cluster == lab.Kind {
		kubernetes = kind.Components
	}
	return append(kubernetes,
		certmanager.Component,
		openstack.Component,
		operator.Component("baremetal", ""),
		operator.Component("hypervisor", ""),
		operator.Component("dataplane", lab.Full),
		operator.Component("heat", lab.Full),
		plugin,
	)
}

// story is the demo, in the order of its telling.
var story = []demo.Step{
	// Each step is in its own file.
}

var plugin = lab.Component{
	Name:    "plugin",
	Prepare: func(ctx context.Context, l *lab.Lab) error { return l.Build(ctx, "pkg/cmd/kubectl-rackyard") },
}
