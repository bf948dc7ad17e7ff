// Package bootserver serves iPXE scripts, and takes the installers' call-backs.
package bootserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
	"github.com/rackyard/rackyard/operators/baremetal/internal/install"
	"github.com/rackyard/rackyard/pkg/driver"
)

const (
	byAddress      = "bootserver/address"
	requestTimeout = 30 * time.Second
)

var errNotInstalling = errors.New("no install is waiting for this server")

type server struct {
	client client.Client
	live   client.Reader
}

// Setup serves on listener in every replica, leader or not: all state is in the nodes.
func Setup(ctx context.Context, mgr manager.Manager, listener net.Listener) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &bmv1.BareMetalNode{}, byAddress, addresses); err != nil {
		return err
	}
	s := server{client: mgr.GetClient(), live: mgr.GetAPIReader()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /boot.ipxe", func(w http.ResponseWriter, _ *http.Request) { sendScript(w, entryScript) })
	mux.HandleFunc("GET /boot/{id}", s.boot)
	mux.HandleFunc("POST /installed/{id}", s.installed)
	return mgr.Add(&manager.Server{
		Name:     "boot",
		Listener: listener,
		Server: &http.Server{
			Handler:     http.TimeoutHandler(mux, requestTimeout, "timed out"),
			ReadTimeout: requestTimeout, IdleTimeout: requestTimeout,
		},
		ShutdownTimeout: new(time.Second),
	})
}

// addresses lists what a server that is to be installed may call itself.
func addresses(obj client.Object) []string {
	node, _ := obj.(*bmv1.BareMetalNode)
	var ids []string
	if uuid := bmc.NewFingerprint(node.Status.Hardware.UUID, "").UUID; uuid != "" {
		ids = append(ids, uuid)
	}
	for _, nic := range node.Status.Hardware.NICs {
		if !nic.Internal {
			ids = append(ids, string(nic.MAC))
		}
	}
	return ids
}

func idOf(r *http.Request) string {
	if mac := bmc.ParseMAC(r.PathValue("id")); mac != "" {
		return string(mac)
	}
	return strings.ToLower(r.PathValue("id"))
}

// boot records that it serves the installer before it does, so that it does so once.
func (s server) boot(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead {
		return
	}
	var script string
	err := s.advance(r.Context(), idOf(r), func(node *bmv1.BareMetalNode, record *install.Record) (err error) {
		if !mayBootInstaller(node, *record) {
			return errNotInstalling
		}
		callback := fmt.Sprintf("http://%s/installed/%s?revision=%d", r.Host, idOf(r), record.Revision)
		script, err = installerScript(*node.Spec.Provisioning.PXE, callback)
		record.ScriptServed = true
		return err
	})
	switch {
	case errors.Is(err, errNotInstalling):
		sendScript(w, localDiskScript)
	case err != nil:
		fail(w, r, err)
	default:
		sendScript(w, script)
	}
}

func mayBootInstaller(node *bmv1.BareMetalNode, record install.Record) bool {
	_, fenced := node.Annotations[bmv1.FenceAnnotation]
	wanted := node.Spec.Provisioning
	return wanted != nil && wanted.PXE != nil && wanted.Revision == record.Revision &&
		record.Boot.Device == bmv1.BootPXE && record.AwaitsBoot() && !record.ScriptServed && record.StartedAs == node.UID &&
		!fenced && !driver.IsPaused(node) && node.DeletionTimestamp == nil
}

func (s server) installed(w http.ResponseWriter, r *http.Request) {
	revision := r.URL.Query().Get("revision")
	err := s.advance(r.Context(), idOf(r), func(_ *bmv1.BareMetalNode, record *install.Record) error {
		// A repeat is welcome: the first answer may have been lost.
		welcome := record.InstallerMayRun() || record.CalledBack
		if !welcome || revision != "" && revision != strconv.FormatInt(record.Revision, 10) {
			return errNotInstalling
		}
		record.CalledBack = true
		return nil
	})
	switch {
	case errors.Is(err, errNotInstalling):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		fail(w, r, err)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

// advance edits the record of the node that has that address, by compare-and-swap.
func (s server) advance(ctx context.Context, id string, edit func(*bmv1.BareMetalNode, *install.Record) error) error {
	var nodes bmv1.BareMetalNodeList
	if err := s.client.List(ctx, &nodes, client.MatchingFields{byAddress: id}); err != nil {
		return err
	}
	// An address that two servers share could wipe the wrong one.
	if len(nodes.Items) != 1 {
		return errNotInstalling
	}
	return retry.RetryOnConflict(wait.Backoff{Steps: 10, Duration: 20 * time.Millisecond, Factor: 1.5, Jitter: 1}, func() error {
		node := &bmv1.BareMetalNode{}
		if err := s.live.Get(ctx, client.ObjectKeyFromObject(&nodes.Items[0]), node); err != nil {
			return err
		}
		record, err := install.Of(node)
		if err != nil || node.Spec.State != bmv1.NodeProvisioned {
			return errNotInstalling
		}
		before := node.DeepCopy()
		if err := edit(node, &record); err != nil {
			return err
		}
		record.Store(node)
		return s.client.Patch(ctx, node, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

func sendScript(w http.ResponseWriter, script string) {
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, script) // The server may have been switched off.
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	log.FromContext(r.Context()).Error(err, "Cannot answer a booting server", "id", bmc.Clean(idOf(r)))
	http.Error(w, "try again; the operator's log has the cause", http.StatusServiceUnavailable)
}
