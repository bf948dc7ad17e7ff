package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// DNSCommand is the subcommand by which the lab's program must call ServeDNS.
const DNSCommand = "dns"

var errNoSuchName = errors.New("no such name")

// ServeDNS resolves the names of Services to their cluster IPs, and no other name.
// It stands in for CoreDNS, which Debian lacks and which takes minutes to build.
func ServeDNS(ctx context.Context, l *lab.Lab) error {
	cluster, err := kube.NewClient(l.Kubeconfig())
	if err != nil {
		return err
	}
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp", net.JoinHostPort(Gateway, "53"))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	for {
		query := make([]byte, 1500)
		size, asker, err := conn.ReadFrom(query)
		if err != nil {
			return err
		}
		go func() {
			reply, err := answer(query[:size], func(service client.ObjectKey) (netip.Addr, error) {
				return clusterIP(ctx, cluster, service)
			})
			if err == nil {
				_, err = conn.WriteTo(reply, asker)
			}
			if err != nil {
				slog.Error("Answering a query", "from", asker, "error", err)
			}
		}()
	}
}

func clusterIP(ctx context.Context, cluster client.Reader, key client.ObjectKey) (netip.Addr, error) {
	var service corev1.Service
	if err := cluster.Get(ctx, key, &service); err != nil && !apierrors.IsNotFound(err) {
		return netip.Addr{}, err
	}
	address, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil {
		return netip.Addr{}, errNoSuchName
	}
	return address, nil
}

func answer(query []byte, resolve func(service client.ObjectKey) (netip.Addr, error)) ([]byte, error) {
	var message dnsmessage.Message
	if err := message.Unpack(query); err != nil {
		return nil, err
	}
	if len(message.Questions) != 1 {
		return nil, errors.New("a query must have one question")
	}
	question := message.Questions[0]
	message.Response, message.Authoritative, message.RecursionAvailable, message.Additionals = true, true, true, nil

	address, err := netip.Addr{}, errNoSuchName
	name, inCluster := strings.CutSuffix(strings.ToLower(question.Name.String()), ".svc.cluster.local.")
	if labels := strings.Split(name, "."); inCluster && len(labels) == 2 {
		address, err = resolve(client.ObjectKey{Name: labels[0], Namespace: labels[1]})
	}
	switch {
	case errors.Is(err, errNoSuchName):
		message.RCode = dnsmessage.RCodeNameError
	case err != nil:
		message.RCode = dnsmessage.RCodeServerFailure
	case question.Type == dnsmessage.TypeA:
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 5},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return message.Pack()
}
