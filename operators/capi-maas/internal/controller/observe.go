package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/pkg/driver"
)

// observe returns the server on which MAAS shows this machine's token, or nil. Whatever may
// release that server follows at once, since MAAS has no conditional release.
func (p *machinePass) observe(ctx context.Context) (*maas.Server, error) {
	deleting := !p.machine.DeletionTimestamp.IsZero()
	mayRelease := deleting || (p.claim.Published == "" && len(p.claim.Failures) > 0)
	if mayRelease && p.cluster != nil && isControlPlane(p.machine) {
		if err := p.detach(ctx, p.cluster); err != nil {
			return nil, err
		}
	}

	if p.claim.Token == "" && p.claim.Published != "" {
		return p.adopt(ctx)
	}
	if err := p.recoverToken(ctx); err != nil {
		return nil, err
	}
	// A new token is stored only once MAAS has answered, so that a machine which never reached
	// MAAS can be deleted without it.
	p.claim.Token = cmp.Or(p.claim.Token, p.claim.NewToken())

	known := cmp.Or(p.claim.Published, p.machine.Status.SystemID, p.claim.LastFailure().SystemID)
	if p.claim.Published != "" && !deleting {
		if server, err := p.marked(ctx, known); server != nil || err != nil {
			return server, err
		}
	}
	return p.search(ctx, known)
}

// recoverToken takes the token back from the server, if the annotation was lost before there was
// a providerID, as it is to kubectl replace.
func (p *machinePass) recoverToken(ctx context.Context) error {
	if p.claim.Token != "" || p.machine.Status.SystemID == "" {
		return nil
	}
	server, err := p.read(ctx, p.machine.Status.SystemID)
	if err != nil {
		return err
	}
	if p.claim.Token, _ = p.claim.Adoption(server); p.claim.Token == "" {
		return nil
	}
	return p.storeToken(ctx)
}

// search finds the server by agent name, and gives back any that a repeated request took too.
func (p *machinePass) search(ctx context.Context, known string) (*maas.Server, error) {
	servers, err := p.api.AllocatedTo(ctx, p.claim.Token)
	if err != nil {
		return nil, fmt.Errorf("listing allocated servers: %w", err)
	}
	server, surplus := p.claim.Choose(servers, known)
	if server == nil && known != "" {
		if server, err = p.marked(ctx, known); err != nil {
			return nil, err
		}
	}
	if server == nil && (p.claim.Published == "" || !p.machine.DeletionTimestamp.IsZero()) && len(surplus) > 0 {
		server, surplus = &surplus[0], surplus[1:]
	}
	for _, extra := range slices.DeleteFunc(surplus, func(s maas.Server) bool { return s.Status != maas.StatusAllocated }) {
		if _, err := p.release(ctx, extra, maas.Erasure{}); err != nil {
			return nil, err
		}
	}
	return server, nil
}

func (p *machinePass) marked(ctx context.Context, id string) (*maas.Server, error) {
	server, err := p.read(ctx, id)
	if err != nil || !p.claim.Marked(server) {
		return nil, err
	}
	return &server, nil
}

// read returns a zero Server for one that has gone, or that the key may not see.
func (p *machinePass) read(ctx context.Context, id string) (maas.Server, error) {
	server, err := p.api.Server(ctx, id)
	switch {
	case errors.Is(err, maas.ErrForbidden):
		err = p.requireSameUser(ctx, id)
	case errors.Is(err, maas.ErrNotFound):
		err = nil
	}
	if err != nil {
		return maas.Server{}, fmt.Errorf("reading server %s: %w", id, err)
	}
	p.sawServer(id, server)
	return server, nil
}

// requireSameUser tells a server that was given to someone else from a key that was.
func (p *machinePass) requireSameUser(ctx context.Context, id string) error {
	owner := p.machine.Status.Owner
	if owner == "" {
		return nil
	}
	user, err := p.api.Username(ctx)
	if errors.Is(err, maas.ErrNotMAAS) {
		return nil // A gateway in front of MAAS may not pass the question on.
	}
	if err == nil && owner != user {
		return p.refused(meta.ReasonPermissionDenied, "%s was allocated to the MAAS user %s, but the key in Secret %s is %s's: use a key of %[2]s",
			id, owner, p.secret, user)
	}
	return err
}

func (p *machinePass) storeToken(ctx context.Context) error {
	return driver.Patch(ctx, func() {
		if p.machine.Annotations[maasv1.TokenAnnotation] != p.claim.Token {
			delete(p.machine.Annotations, maasv1.FailuresAnnotation) // A copied manifest's are not ours.
			metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, maasv1.TokenAnnotation, p.claim.Token)
		}
	})
}
