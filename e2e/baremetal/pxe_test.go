//go:build e2e

package baremetal

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/operator"
)

const (
	bootMAC = "52:54:00:12:34:56"
	// kernel is iPXE in the form of a Linux kernel. It is small, and takes its
	// command line for a script, so it prints the word that it doesn't know.
	kernel = "/boot/ipxe.lkrn"
)

var callbackOnConsole = regexp.MustCompile(`rackyard\.callback=(\S+): command not found`)

func TestBareMetalRealIPXEBootsTheInstallerOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	b := f.startIPMI()
	files, fetched := f.serveInstaller()
	endpoint := b.Endpoint(serverName)
	endpoint.Spec.BootMACAddress = bootMAC
	f.Create(endpoint)
	f.manage()
	localDisk := regexp.MustCompile(`Rackyard: booting from the local disk`)
	f.bootUntil(localDisk)

	f.ipmitool(b, "power", "on")
	f.Update(f.node, func() {
		f.node.Spec.State = bmv1.NodeProvisioned
		f.node.Spec.Provisioning = &bmv1.Provisioning{Revision: 1, StartBefore: inAnHour(), PXE: &bmv1.PXEBoot{
			KernelURL: bmv1.BootURL(files + "/kernel"), InitrdURL: bmv1.BootURL(files + "/initrd"), KernelArgs: "console=ttyS0 ds=nocloud;s=x",
		}}
	})
	f.WaitUntil(f.node, func() error {
		if p := f.node.Status.Provisioning; p == nil || p.Phase != bmv1.ProvisioningInstalling {
			return errors.New("it is not installing yet")
		}
		return nil
	})
	assert.Equal(t, []string{"power 1", "boot pxe", "power 0", "boot pxe", "power 1"}, f.commands(b))

	callback := f.bootUntil(callbackOnConsole)[1]
	f.bootUntil(localDisk)
	assert.EqualValues(t, 2, fetched.Load(), "the kernel and the initrd, once each")

	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, callback, http.NoBody)
	require.NoError(t, err)
	resp, err := new(http.Transport).RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusNoContent, resp.StatusCode)
	f.WaitReady(f.node)
	assert.Equal(t, bmv1.NodeProvisioned, f.node.Status.State)
	assert.NotContains(t, f.ipmitool(b, "chassis", "bootparam", "get", "5"), "Force PXE")
}

func (f fixture) serveInstaller() (url string, fetched *atomic.Int32) {
	listener, err := new(net.ListenConfig).Listen(f.t.Context(), "tcp", net.JoinHostPort(f.Lab.Address(), "0"))
	require.NoError(f.t, err)
	fetched = new(atomic.Int32)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetched.Add(1)
		if r.URL.Path == "/kernel" {
			http.ServeFile(w, r, kernel)
			return
		}
		fmt.Fprintln(w, "an initrd")
	})}}
	server.Start()
	f.t.Cleanup(server.Close)
	return server.URL, fetched
}

// bootUntil boots a machine from the network, and switches it off once its console matches.
func (f fixture) bootUntil(want *regexp.Regexp) (match []string) {
	f.t.Helper()
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: operator.Namespace, Name: "rackyard-baremetal-boot"}}
	f.Get(service)
	console := filepath.Join(f.t.TempDir(), "console")
	ctx, switchOff := context.WithCancel(f.t.Context())
	qemu := f.Lab.Command(ctx, "qemu-system-x86_64", "-accel", "tcg", "-m", "128", "-nodefaults", "-nographic", "-serial", "file:"+console, "-boot", "n",
		"-netdev", fmt.Sprintf("user,id=net,ipv6=off,bootfile=http://%s:8082/boot.ipxe", service.Spec.ClusterIP),
		"-device", "virtio-net-pci,netdev=net,mac="+bootMAC)
	qemu.Stderr = f.t.Output()
	require.NoError(f.t, qemu.Start())
	defer func() {
		switchOff()
		_ = qemu.Wait() // It ends by our signal.
	}()

	// The BIOS wraps long lines.
	decoration := regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\r\n]`)
	f.Eventually("the console shows "+want.String(), func(context.Context) error {
		output, _ := os.ReadFile(console) // QEMU may not have made it yet.
		if match = want.FindStringSubmatch(decoration.ReplaceAllString(string(output), "")); match == nil {
			return fmt.Errorf("it shows %q", output)
		}
		return nil
	})
	return match
}
