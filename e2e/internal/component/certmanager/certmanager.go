// Package certmanager runs cert-manager's own controllers, from e2e/tools/cert-manager, as a lab process.
package certmanager

import (
	"context"
	"path/filepath"

	"github.com/rackyard/rackyard/e2e/internal/lab"
	"github.com/rackyard/rackyard/internal/toolchain"
)

// Component issues Certificates from SelfSigned and CA issuers, and injects CA bundles.
// A ClusterIssuer's Secret belongs in the namespace cert-manager.
var Component = lab.Component{Name: "cert-manager", Only: lab.Full, Needs: []string{"kubernetes"}, Prepare: prepare, Start: start}

const (
	crds      = "cert-manager-crds"
	namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: cert-manager}}"
)

func prepare(ctx context.Context, l *lab.Lab) error {
	if err := l.Tools(ctx, "cert-manager"); err != nil {
		return err
	}
	source, err := toolchain.ModuleDir(ctx, "cert-manager", "github.com/cert-manager/cert-manager")
	if err != nil {
		return err
	}
	return l.Provide(crds, filepath.Join(source, "deploy", "crds"))
}

func start(ctx context.Context, l *lab.Lab) error {
	if err := l.Apply(ctx, "---\n"+namespace, "--filename="+l.Binary(crds)+"/"); err != nil {
		return err
	}
	if err := l.AwaitCRDs(ctx); err != nil {
		return err
	}
	health, err := l.Endpoint("cert-manager")
	if err != nil {
		return err
	}
	return l.Run(ctx, lab.Process{
		Name:    "cert-manager",
		Command: []string{"cert-manager", "-health-address=" + health},
		Env:     []string{"KUBECONFIG=" + l.Kubeconfig()},
		Ready:   lab.Answering("http://" + health + "/readyz"),
	})
}
