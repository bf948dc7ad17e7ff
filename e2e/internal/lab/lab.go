// Package lab is the frame of Rackyard's test and demo environment. A Lab is a state folder and
// the processes that a supervisor runs from it; each Component adds some of those.
package lab

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rackyard/rackyard/e2e/internal/supervisor"
	"github.com/rackyard/rackyard/internal/toolchain"
)

// DirVariable names the environment variable that moves the state folder away from .lab.
const DirVariable = "RACKYARD_LAB_DIR"

// Profile says how much of the real world a lab has.
type Profile string

const (
	// Light needs no root and no containers: operators are processes, and back ends simulators.
	Light Profile = "light"
	// Full runs pods and a real OpenStack in private namespaces.
	Full Profile = "full"
)

// Cluster says where the full lab's Kubernetes comes from.
type Cluster string

const (
	// Native runs the control plane, the kubelet and containerd as lab processes.
	Native Cluster = "native"
	// Kind uses a kind cluster.
	Kind Cluster = "kind"
)

// Release is the full lab's release of OpenStack.
type Release string

const (
	// Epoxy has real compute hosts and guests beside those of Nova's fake driver.
	Epoxy Release = "2025.1"
	// Zed is the oldest release that Rackyard supports. It has only the fake driver.
	Zed Release = "zed"
)

// Variant is what a user chooses of a lab.
type Variant struct {
	Profile   Profile `json:"profile"`
	Cluster   Cluster `json:"cluster"`
	OpenStack Release `json:"openstack"`
}

// HasGuests reports whether the lab can run real compute hosts and guests.
func (v Variant) HasGuests() bool { return v.Profile == Full && v.OpenStack == Epoxy }

// ErrNotRunning means that the lab has to be started first.
var ErrNotRunning = supervisor.ErrNotRunning

// Settings are fixed when a lab starts.
type Settings struct {
	Variant
	// PID is the supervisor's, as seen from outside the lab.
	PID int `json:"pid,omitempty"`
	// NetworkOf is a process whose network namespace the lab shares. Zero gives it its own.
	NetworkOf int `json:"networkOf,omitempty"`
	// Nameserver resolves the cluster's names.
	Nameserver string `json:"nameserver,omitempty"`
	// Root is the checkout.
	Root string `json:"root"`
	// Cache is the user's cache folder, which labs and checkouts share.
	Cache string `json:"cache"`
}

// Lab is a handle on a lab, which may or may not be running.
type Lab struct {
	Settings
	// Dir is the state folder. All but its logs go when the lab does.
	Dir string
}

// Open finds the lab in $RACKYARD_LAB_DIR, or else in the checkout's .lab.
func Open() (*Lab, error) {
	root, rootErr := toolchain.Root()
	dir := os.Getenv(DirVariable)
	if dir == "" && rootErr != nil {
		return nil, rootErr
	}
	dir, err := filepath.Abs(cmp.Or(dir, filepath.Join(root, ".lab")))
	if err != nil {
		return nil, err
	}
	l := &Lab{Dir: dir}
	if err := l.load(); err != nil || l.Root != "" {
		return l, err
	}
	l.Root = root
	l.Cache, err = toolchain.Cache()
	return l, errors.Join(rootErr, err)
}

// Path names a file in the state folder.
func (l *Lab) Path(elements ...string) string {
	return filepath.Join(append([]string{l.Dir}, elements...)...)
}

// Kubeconfig is the administrator's kubeconfig. It works inside and outside the lab.
func (l *Lab) Kubeconfig() string { return l.Path("kubeconfig") }

// Log is the file that holds a process's output.
func (l *Lab) Log(process string) string { return l.Path("logs", process+".log") }

// WriteFile replaces a file in one step, making its folder if need be.
func WriteFile(path string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(content)
	if err := errors.Join(err, temporary.Chmod(mode), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

// Digest is a short, stable name for its arguments, such as the inputs of something cached.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}

// Name tells this lab from others on the machine.
func (l *Lab) Name() string { return "rackyard-" + Digest(l.Dir) }

// supervisor listens outside the state folder, so that `lab down` works after that was deleted.
func (l *Lab) supervisor() supervisor.Client {
	return supervisor.Client{Socket: filepath.Join(l.Cache, "run", l.Name()+".sock")}
}

func (l *Lab) settingsFile() string { return l.Path("lab.json") }

func (l *Lab) load() error {
	content, err := os.ReadFile(l.settingsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, &l.Settings); err != nil {
		return fmt.Errorf("reading %s: %w", l.settingsFile(), err)
	}
	return nil
}

func (l *Lab) save() error {
	content, err := json.MarshalIndent(l.Settings, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(l.settingsFile(), content, 0o644)
}
