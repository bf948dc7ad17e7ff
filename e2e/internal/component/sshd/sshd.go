// Package sshd provides hosts for Ansible to configure. Each is a real sshd with
// an address, a host key and a whole root file system of its own.
package sshd

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/rackyard/rackyard/e2e/internal/debian"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// User is the account that Ansible logs in to.
const User = "root"

const (
	firstSubnet    = 20
	subnets        = 10
	hostsPerSubnet = 250

	// boot takes the host's name, its folder and the shared tree. Its mounts end with it.
	boot = `hostname "$1"
cd "$2"
mount -t overlay overlay -o "lowerdir=$3,upperdir=disk,workdir=work" root
mount -t proc proc root/proc
mount -t tmpfs -o mode=755 tmpfs root/dev
for device in null zero random urandom tty; do touch root/dev/$device; mount --bind /dev/$device root/dev/$device; done
mkdir -p root/dev/pts root/run/sshd
mount -t devpts -o newinstance,ptmxmode=666 devpts root/dev/pts
ln -s pts/ptmx root/dev/ptmx
exec chroot root /usr/sbin/sshd -D -e -f /etc/lab/sshd_config`

	config = `ListenAddress %s
HostKey /etc/lab/host_key
AuthorizedKeysFile /etc/lab/authorized_keys
PasswordAuthentication no
KbdInteractiveAuthentication no
StrictModes no
PidFile none
Subsystem sftp internal-sftp
`
)

var rootfs = debian.Rootfs{Name: "host", Packages: []string{"openssh-server", "python3"}}

// Component builds the tree that hosts start from. Tests and the demo start their own.
var Component = lab.Component{Name: "hosts", Only: lab.Full, Prepare: rootfs.Build}

// Group is some hosts that accept one key.
type Group struct {
	Hosts []*Host
	// PrivateKey is the value for a Secret's ssh-privatekey.
	PrivateKey string
}

// Host is one machine. It listens on port 22.
type Host struct {
	Name    string
	Address string

	lab     *lab.Lab
	client  ssh.Signer
	hostKey ssh.PublicKey
}

// Start starts newly installed hosts, in place of any with the same names.
func Start(ctx context.Context, l *lab.Lab, names ...string) (*Group, error) {
	client, privateKey, err := newKey()
	if err != nil {
		return nil, err
	}
	g := &Group{PrivateKey: string(privateKey)}
	for _, name := range names {
		host := &Host{Name: name, lab: l, client: client}
		g.Hosts = append(g.Hosts, host)
		if err := host.install(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("starting host %s: %w", name, err), g.Remove(context.WithoutCancel(ctx)))
		}
	}
	return g, nil
}

// Remove stops the hosts and deletes their disks.
func (g *Group) Remove(ctx context.Context) error {
	var errs []error
	for _, host := range g.Hosts {
		errs = append(errs, host.remove(ctx))
		if host.Address != "" {
			errs = append(errs, os.Remove(host.claim(host.Address)))
		}
	}
	return errors.Join(errs...)
}

func newKey() (ssh.Signer, []byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	return signer, pem.EncodeToMemory(block), err
}

// Process names the host's sshd in the lab.
func (h *Host) Process() string { return "sshd-" + h.Name }

func (h *Host) dir() string { return h.lab.Path("hosts", h.Name) }

// disk is where a file of the host is, once the host has written it.
func (h *Host) disk(path string) string { return filepath.Join(h.dir(), "disk", path) }

func (h *Host) claim(address string) string { return h.lab.Path("host-addresses", address) }

func (h *Host) endpoint() string { return net.JoinHostPort(h.Address, "22") }

func (h *Host) remove(ctx context.Context) error {
	running, err := h.lab.Processes(ctx, h.Process())
	for _, process := range running {
		if process.Name == h.Process() {
			err = h.lab.Kill(ctx, process.Name)
		}
	}
	return errors.Join(err, os.RemoveAll(h.dir()), os.RemoveAll(h.lab.Log(h.Process())))
}

func (h *Host) install(ctx context.Context) error {
	if err := errors.Join(h.remove(ctx), h.takeAddress()); err != nil {
		return err
	}
	err := errors.Join(
		os.MkdirAll(filepath.Join(h.dir(), "work"), fs.ModePerm),
		os.MkdirAll(filepath.Join(h.dir(), "root"), fs.ModePerm),
		lab.WriteFile(h.disk("etc/lab/sshd_config"), fmt.Appendf(nil, config, h.endpoint()), 0o644),
		lab.WriteFile(h.disk("etc/lab/authorized_keys"), ssh.MarshalAuthorizedKey(h.client.PublicKey()), 0o644),
	)
	if err != nil {
		return err
	}
	return h.bootWithNewKey(ctx)
}

// takeAddress finds a free address, or the one that the name had before.
func (h *Host) takeAddress() error {
	if err := os.MkdirAll(h.claim(""), fs.ModePerm); err != nil {
		return err
	}
	for i := range subnets * hostsPerSubnet {
		address := h.lab.HostAddress(uint8(firstSubnet+i/hostsPerSubnet), uint8(1+i%hostsPerSubnet))
		_ = os.Symlink(h.Name, h.claim(address)) // Of two racing claims one wins; the next line tells which.
		if owner, _ := os.Readlink(h.claim(address)); owner == h.Name {
			h.Address = address
			return nil
		}
	}
	return errors.New("no address is free")
}

func (h *Host) bootWithNewKey(ctx context.Context) error {
	signer, privateKey, err := newKey()
	if err != nil {
		return err
	}
	h.hostKey = signer.PublicKey()
	if err := lab.WriteFile(h.disk("etc/lab/host_key"), privateKey, 0o600); err != nil {
		return err
	}
	return h.PowerOn(ctx)
}

// PowerOn starts the host, with its disk as it was.
func (h *Host) PowerOn(ctx context.Context) error {
	return h.lab.Run(ctx, lab.Process{
		Name:    h.Process(),
		Command: []string{"unshare", "--mount", "--uts", "sh", "-ec", boot, "boot", h.Name, h.dir(), rootfs.Dir(h.lab)},
		Ready:   lab.Listening(h.endpoint()),
	})
}

// PowerOff stops the host from accepting connections.
func (h *Host) PowerOff(ctx context.Context) error { return h.lab.Kill(ctx, h.Process()) }

// Rekey restarts the host with another host key.
func (h *Host) Rekey(ctx context.Context) error {
	if err := h.PowerOff(ctx); err != nil {
		return err
	}
	return h.bootWithNewKey(ctx)
}

// HostKey returns the host's public key, as in a .pub file.
func (h *Host) HostKey() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(h.hostKey)))
}

// ReadFile reads, from the host's disk, a file that was written since its install.
func (h *Host) ReadFile(path string) (string, error) {
	content, err := os.ReadFile(h.disk(path))
	return string(content), err
}

// Logins counts the logins that sshd has accepted.
func (h *Host) Logins() (int, error) {
	log, err := os.ReadFile(h.lab.Log(h.Process()))
	return strings.Count(string(log), "Accepted publickey"), err
}

// Run runs a shell command on the host, as an administrator would.
func (h *Host) Run(command string) (string, error) {
	client, err := ssh.Dial("tcp", h.endpoint(), &ssh.ClientConfig{
		User: User, Auth: []ssh.AuthMethod{ssh.PublicKeys(h.client)}, HostKeyCallback: ssh.FixedHostKey(h.hostKey),
	})
	if err != nil {
		return "", err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	out, err := session.CombinedOutput(command)
	if err != nil {
		err = fmt.Errorf("%s on %s: %w: %s", command, h.Name, err, out)
	}
	return string(out), err
}
