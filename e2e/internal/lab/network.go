package lab

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Named ports lie below the range that kernels use for outgoing connections.
const (
	firstPort = 20000
	portCount = 4000
)

// APIServerPort names the one port that the full lab also offers on the machine's loopback.
const APIServerPort = "kube-apiserver"

// Address is where lab processes listen. Pods, operators and tests all reach them there.
func (l *Lab) Address() string { return l.HostAddress(0, 1) }

// HostAddress is a further address that works like Address, for something that must look like
// a machine of its own. Each component keeps to a subnet of its choice, from 1 to 255.
func (l *Lab) HostAddress(subnet, host uint8) string {
	if l.Profile == Full {
		return net.IPv4(10, 200, subnet, host).String()
	}
	return net.IPv4(127, 0, subnet, host).String()
}

// Bridge makes a bridge in the full lab's network, unless it is there, and gives the lab an address on it.
func (l *Lab) Bridge(ctx context.Context, name, address string) error {
	commands := []string{"address replace " + address + " dev " + name, "link set " + name + " up"}
	if _, err := net.InterfaceByName(name); err != nil {
		// Without a MAC address of its own, the bridge would change it as its ports come and go.
		commands = append([]string{"link add " + name + " address 02:00:00:00:00:01 type bridge"}, commands...)
	}
	for _, command := range commands {
		if _, err := l.Exec(ctx, "ip", strings.Fields(command)...); err != nil {
			return err
		}
	}
	return nil
}

// Endpoint is Address joined with the named Port.
func (l *Lab) Endpoint(name string) (string, error) {
	port, err := l.Port(name)
	return net.JoinHostPort(l.Address(), strconv.Itoa(port)), err
}

// Port picks a free TCP port for name, and returns the same one for as long as the lab lives.
func (l *Lab) Port(name string) (int, error) {
	dir := l.Path("ports")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return 0, err
	}
	hash := fnv.New32a()
	_, _ = io.WriteString(hash, l.Dir+name)
	for offset := range portCount {
		port := firstPort + (int(hash.Sum32()%portCount)+offset)%portCount
		claim := filepath.Join(dir, strconv.Itoa(port))
		if _, err := os.Lstat(claim); err != nil && isFree(port) {
			_ = os.Symlink(name, claim) // Of two racing claims one wins; the next line tells which.
		}
		if owner, _ := os.Readlink(claim); owner == name {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no free port for %s", name)
}

func isFree(port int) bool {
	listener, err := net.ListenTCP("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) *net.TCPAddr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }

// forward relays the connections that listener accepts to target, until it is closed.
func forward(listener net.Listener, target string) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			go relay(client, target)
		}
	}
}

func relay(client net.Conn, target string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
