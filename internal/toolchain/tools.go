package toolchain

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// tool is a program that can be built from a module under e2e/tools.
type tool struct {
	module  string
	pkg     string
	ldflags string
	// conda is a conda-forge package that saves the build, if there is one.
	conda string
}

const (
	clusterAPIVersion = "-X sigs.k8s.io/cluster-api/version.gitVersion=v1.14.2" +
		" -X sigs.k8s.io/cluster-api/version.gitMajor=1 -X sigs.k8s.io/cluster-api/version.gitMinor=14"
	kubernetesVersion = "-X k8s.io/component-base/version.gitVersion=v1.36.3" +
		" -X k8s.io/component-base/version.gitMajor=1 -X k8s.io/component-base/version.gitMinor=36"
)

var tools = map[string]tool{
	"etcd":           {module: "etcd", pkg: "."},
	"cert-manager":   {module: "cert-manager", pkg: "."},
	"kind":           {module: "kind", pkg: "sigs.k8s.io/kind"},
	"controller-gen": {module: "controller-gen", pkg: "sigs.k8s.io/controller-tools/cmd/controller-gen"},
	"golangci-lint":  {module: "golangci-lint", pkg: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint", conda: "golangci-lint=2.12.2"},
	"actionlint":     {module: "actionlint", pkg: "github.com/rhysd/actionlint/cmd/actionlint", conda: "actionlint=1.7.12"},

	"clusterctl":                 clusterAPI("cmd/clusterctl"),
	"capi-core":                  clusterAPI("core"),
	"capi-kubeadm-bootstrap":     clusterAPI("bootstrap/kubeadm"),
	"capi-kubeadm-control-plane": clusterAPI("controlplane/kubeadm"),

	"kube-apiserver":          kubernetes("kube-apiserver", "server"),
	"kube-controller-manager": kubernetes("kube-controller-manager", "server"),
	"kube-scheduler":          kubernetes("kube-scheduler", "server"),
	"kubelet":                 kubernetes("kubelet", "node"),
	"kube-proxy":              kubernetes("kube-proxy", "node"),
	"kubeadm":                 kubernetes("kubeadm", "node"),
	"kubectl":                 kubernetes("kubectl", "client"),
}

func clusterAPI(pkg string) tool {
	return tool{module: "cluster-api", pkg: "sigs.k8s.io/cluster-api/" + pkg, ldflags: clusterAPIVersion}
}

func kubernetes(name, part string) tool {
	return tool{module: "kubernetes", pkg: "k8s.io/kubernetes/cmd/" + name, ldflags: kubernetesVersion, conda: "kubernetes-" + part + "=1.34.3"}
}

// Tool returns the path of a third-party program: from KUBEBUILDER_ASSETS if
// it is there, else from conda-forge, else built from its Go module.
func Tool(ctx context.Context, name string) (string, error) {
	t, ok := tools[name]
	if !ok {
		return "", fmt.Errorf("unknown tool %q: choose one of %s", name, strings.Join(slices.Sorted(maps.Keys(tools)), ", "))
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
			return path, nil
		}
	}
	if t.conda != "" {
		if bin, err := Conda(ctx, t.conda); !errors.Is(err, ErrNoConda) {
			return filepath.Join(bin, name), err
		}
	}
	return t.build(ctx, name)
}

func (t tool) build(ctx context.Context, name string) (string, error) {
	source, err := toolModule(t.module)
	if err != nil {
		return "", err
	}
	digest, err := digestOf(os.DirFS(source), t.ldflags)
	if err != nil {
		return "", fmt.Errorf("reading the module of %s: %w", name, err)
	}
	dir, err := Once(filepath.Join("tools", name+"-"+digest), "building "+name, func(dir string) error {
		_, err := run(ctx, source, "go", "build", "-ldflags", "-s -w "+t.ldflags, "-o", filepath.Join(dir, name), t.pkg)
		return err
	})
	return filepath.Join(dir, name), err
}

// ModuleDir returns the source of a dependency of e2e/tools/<module>, for the
// manifests that it holds.
func ModuleDir(ctx context.Context, module, dependency string) (string, error) {
	dir, err := toolModule(module)
	if err != nil {
		return "", err
	}
	if _, err := run(ctx, dir, "go", "mod", "download", dependency); err != nil {
		return "", err
	}
	return run(ctx, dir, "go", "list", "-m", "-f", "{{.Dir}}", dependency)
}

func toolModule(name string) (string, error) {
	root, err := Root()
	return filepath.Join(root, "e2e", "tools", name), err
}

func digestOf(module fs.FS, flags string) (string, error) {
	hash := sha256.New()
	hash.Write([]byte(flags))
	err := fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(module, path)
		hash.Write(content)
		return err
	})
	return fmt.Sprintf("%.6x", hash.Sum(nil)), err
}
