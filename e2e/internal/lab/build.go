package lab

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/rackyard/rackyard/internal/toolchain"
)

// building takes builds in turn. Side by side, each would compile the packages that they share.
var building sync.Mutex

// Build builds main packages of the checkout, such as "operators/baremetal/cmd/redfish-sim",
// and provides each under the last element of its path.
func (l *Lab) Build(ctx context.Context, packages ...string) error {
	building.Lock()
	defer building.Unlock()
	for _, pkg := range packages {
		binary := filepath.Join(l.Cache, "bin", Digest(l.Root), path.Base(pkg))
		cmd := l.Command(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, "./"+pkg)
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
		if _, err := Output(cmd); err != nil {
			return err
		}
		if err := l.Provide(path.Base(pkg), binary); err != nil {
			return err
		}
	}
	return nil
}

// Tools provides third-party programs that package toolchain knows, such as "clusterctl".
func (l *Lab) Tools(ctx context.Context, names ...string) error {
	building.Lock()
	defer building.Unlock()
	for _, name := range names {
		binary, err := toolchain.Tool(ctx, name)
		if err != nil {
			return err
		}
		if err := l.Provide(name, binary); err != nil {
			return err
		}
	}
	return nil
}

// Provide puts a program, or another file that Start will need, at Binary(name).
func (l *Lab) Provide(name, target string) error {
	link := l.Binary(name)
	if current, _ := os.Readlink(link); current == target {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	temporary := fmt.Sprintf("%s.%d", link, os.Getpid())
	if err := os.Symlink(target, temporary); err != nil {
		return err
	}
	return os.Rename(temporary, link)
}
