package lab_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

var withSandbox = flag.Bool("sandbox", false, "also run the tests that create namespaces and cgroups, which need root")

// A process in a network namespace of its own stands in for kind's node.
func TestSandboxJoinsAnotherNetwork(t *testing.T) {
	if !*withSandbox {
		t.Skip("it needs root and -sandbox")
	}
	node := exec.CommandContext(t.Context(), "unshare", "--net", "sleep", "600")
	require.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	ours, err := os.Readlink("/proc/self/ns/net")
	require.NoError(t, err)
	var theirs string
	require.Eventually(t, func() bool {
		theirs, err = os.Readlink(fmt.Sprintf("/proc/%d/ns/net", node.Process.Pid))
		return err == nil && theirs != ours
	}, time.Minute, 10*time.Millisecond)

	l := open(t)
	require.NoError(t, l.Create(t.Context(), lab.Variant{Profile: lab.Full, Cluster: lab.Kind}))
	t.Cleanup(func() { assert.NoError(t, l.Destroy(context.WithoutCancel(t.Context()))) })
	l.NetworkOf, l.Nameserver = node.Process.Pid, "10.96.0.10"
	require.NoError(t, l.ProvideSelf())
	require.NoError(t, l.Launch(t.Context()))

	command := l.Enter("/", "sh", "-c", "readlink /proc/self/ns/net; head -1 /etc/resolv.conf; ip route get "+l.HostAddress(20, 1))
	out, err := l.Exec(t.Context(), command[0], command[1:]...)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(out, theirs+"\nnameserver 10.96.0.10\nlocal 10.200.20.1 "), out)
}
