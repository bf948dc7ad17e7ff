package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/claim"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/publish"
	"github.com/rackyard/rackyard/pkg/outcome"
)

func holdOf(c *maasv1.MaasCluster) publish.Hold { return publish.HoldOf(c, clusterName(c)) }

func claimRecord(c *maasv1.MaasCluster) {
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, maasv1.RecordClaimAnnotation, publish.Claim(c, publish.Name(c)))
}

func isRecordInUse(err error) bool { return outcome.Of(err).Reason == maasv1.ReasonRecordInUse }

// ownRecord returns nil if there is no record, or if it is not the cluster's.
func (s *session) ownRecord(ctx context.Context, c *maasv1.MaasCluster) (*maas.Record, error) {
	record, err := s.api.Record(ctx, publish.Name(c))
	if errors.Is(err, maas.ErrNotFound) || (err == nil && record == nil) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the DNS record %s: %w", publish.Name(c), err)
	}
	if err = s.requireRight(ctx, c, record); isRecordInUse(err) {
		return nil, nil
	}
	return record, err
}

// requireRight fails with RecordInUse if the record, which may be nil, is another cluster's.
func (s *session) requireRight(ctx context.Context, c *maasv1.MaasCluster, record *maas.Record) error {
	name, hold := publish.Name(c), holdOf(c)
	inUse := func(format string, args ...any) error {
		return s.refused(maasv1.ReasonRecordInUse, "The DNS record %s is left alone, since %s; to get a name of its own, "+
			"make this cluster anew without spec.controlPlaneEndpoint", name, fmt.Sprintf(format, args...))
	}
	// The cache may lag, and with --namespace or --watch-filter it lacks the other operators' clusters.
	readers := []client.Reader{s.client, s.live}
	switch hold {
	case publish.Claimed:
		readers = readers[:1] // The live list was read when the claim was made.
	case publish.Copied:
		return inUse("this is a copy that bears another MaasCluster's claim, %s: if that has gone for good, remove the annotation %s",
			strings.TrimSuffix(c.Annotations[maasv1.RecordClaimAnnotation], "/"+name), maasv1.RecordClaimAnnotation)
	}
	for _, reader := range readers {
		var all maasv1.MaasClusterList
		if err := reader.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("listing MaasClusters: %w", err)
		}
		if rival := publish.Rival(c, all.Items, func(c *maasv1.MaasCluster) string { return clusterName(c) }); rival != nil {
			return inUse("MaasCluster %s keeps it", client.ObjectKeyFromObject(rival))
		}
	}
	if hold >= publish.Stated || record == nil || len(record.Addresses) == 0 {
		return nil
	}
	if leads, err := s.leadsToControlPlane(ctx, c, *record); err != nil || leads {
		return err
	}
	return inUse("it holds no address of this control plane: if it is this cluster's, set the annotation %s to %s", maasv1.RecordOwnerAnnotation, c.Name)
}

func (s *session) leadsToControlPlane(ctx context.Context, c *maasv1.MaasCluster, record maas.Record) (bool, error) {
	machines, servers, err := s.controlPlane(ctx, c)
	return slices.ContainsFunc(machines, func(m maasv1.MaasMachine) bool {
		server := servers[serverID(&m)]
		return claim.Of(&m).Keeps(server) && slices.ContainsFunc(server.IPAddresses, func(ip string) bool { return slices.Contains(record.Addresses, ip) })
	}), err
}
