package install

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
)

const (
	// greetingTimeout is for the connection, and again for the first bytes. Most services say nothing unasked.
	greetingTimeout = 2 * time.Second
	probeTimeout    = 10 * time.Second
	maxProbeBytes   = 1 << 20
	sshPort         = 22
	sshGreeting     = "SSH-"
)

// PortState is what a connection to a port met with.
type PortState string

// The states of a port.
const (
	// PortUnknown gave no answer, or was not tried because the server was off.
	PortUnknown PortState = "Unknown"
	// PortClosed refused the connection.
	PortClosed PortState = "Closed"
	// PortOpen took it, and is not SSH.
	PortOpen PortState = "Open"
	// PortSSH took it, and is SSH.
	PortSSH PortState = "SSH"
)

// Port is one reading of a PortCheck's port.
type Port struct {
	Address string    `json:"address,omitempty"`
	State   PortState `json:"state"`
	// HostKey is the fingerprint of the SSH host key, if that could be read.
	HostKey string `json:"hostKey,omitempty"`
}

// Probe reads a port. Of SSH it takes only the host key, and tries no login.
func Probe(ctx context.Context, check bmv1.PortCheck) Port {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	port := Port{Address: net.JoinHostPort(check.Host, strconv.Itoa(int(check.Port))), State: PortUnknown}
	conn, err := (&net.Dialer{Timeout: greetingTimeout}).DialContext(ctx, "tcp", port.Address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		port.State = PortClosed
	}
	if err != nil {
		return port
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	peer := peekedConn{Conn: conn, reader: bufio.NewReader(io.LimitReader(conn, maxProbeBytes))}
	if port.State = PortOpen; check.Port == sshPort || peer.greets(sshGreeting) {
		port.State, port.HostKey = PortSSH, hostKey(peer)
	}
	return port
}

type peekedConn struct {
	net.Conn

	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c peekedConn) greets(prefix string) bool {
	_ = c.SetReadDeadline(time.Now().Add(greetingTimeout)) // If it fails, so does the read.
	greeting, _ := c.reader.Peek(len(prefix))
	return c.SetReadDeadline(time.Time{}) == nil && string(greeting) == prefix
}

func hostKey(conn net.Conn) string {
	keys := make(chan string, 1)
	_, _, _, _ = ssh.NewClientConn(conn, "", &ssh.ClientConfig{HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
		keys <- ssh.FingerprintSHA256(key)
		return errors.New("only the key was wanted")
	}})
	select {
	case key := <-keys:
		return key
	default:
		return ""
	}
}

// Survey notes how the system that is about to be replaced looks. One that is
// off is known by the host key that the previous install saw.
func Survey(ctx context.Context, check *bmv1.PortCheck, power bmv1.PowerState, previous Record) Port {
	port := Port{State: PortUnknown}
	if check != nil && power == bmv1.PowerStateOn {
		port = Probe(ctx, *check)
	}
	port.HostKey = cmp.Or(port.HostKey, previous.HostKey, previous.Before.HostKey)
	return port
}

// ShowsNewSystem judges a reading against the one from before the install. If an open port proves nothing, doubt says why.
func (now Port) ShowsNewSystem(before Port, conclusive bool) (proven bool, doubt string) {
	const consent = ": if only the new system opens it, set spec.provisioning.portCheck.conclusive"
	if before.Address != now.Address {
		before.State = PortUnknown
	}
	wasOpen := before.State == PortOpen || before.State == PortSSH
	switch {
	case now.State != PortOpen && now.HostKey == "":
		return false, ""
	case now.HostKey != "" && now.HostKey == before.HostKey:
		return false, now.Address + " shows the old system's host key: check that the server booted the installer"
	case wasOpen && (now.HostKey == "" || before.HostKey == ""):
		return false, now.Address + " is open, as it was under the old system: have the installer call back"
	case conclusive, before.State == PortClosed && now.State == PortOpen:
		return true, ""
	case now.State == PortSSH:
		return false, now.Address + " answers SSH, but that may be the installer" + consent
	default:
		return false, now.Address + " is open, but that may be the old system" + consent
	}
}
