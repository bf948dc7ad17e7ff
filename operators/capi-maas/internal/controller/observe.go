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

// observe returns the current server on which MAAS shows this machine's token, or nil, and notes
// the spent ones.
func (p *machinePass) observe(ctx context.Context) (*maas.Server, error) {
	mayRelease := p.deleting() || (p.claim.Published == "" && len(p.claim.Failures) > 0)
	if mayRelease && p.cluster != nil && isControlPlane(p.machine) {
		if err := p.detach(ctx, p.cluster); err != nil {
			return nil, err
		}
	}
	server, err := p.find(ctx)
	switch {
	case err != nil:
		return nil, err
	case server == nil:
		err = p.requireSameMAAS()
	default:
		err = p.storeToken(ctx, server.Owner)
	}
	if err == nil {
		p.forgetFinished(server)
	}
	return server, err
}

func (p *machinePass) deleting() bool { return !p.machine.DeletionTimestamp.IsZero() }

// expected is the system ID of the server that the machine should still have, or "".
func (p *machinePass) expected() string {
	if id := p.machine.Status.SystemID; p.claim.Published == "" && p.claim.FailuresOn(id) == 0 {
		return id
	}
	return p.claim.Published
}

func (p *machinePass) find(ctx context.Context) (*maas.Server, error) {
	if p.claim.Token == "" && p.claim.Published != "" {
		return p.adopt(ctx)
	}
	if err := p.recoverToken(ctx); err != nil {
		return nil, err
	}
	// A new token is stored only once MAAS has answered, so that a machine which never reached
	// MAAS can be deleted without it.
	p.claim.Token = cmp.Or(p.claim.Token, p.claim.NewToken())

	known := cmp.Or(p.claim.Published, p.machine.Status.SystemID)
	if p.claim.Published != "" && len(p.claim.Failures) == 0 && !p.deleting() {
		if server, err := p.read(ctx, known); err != nil || p.claim.Marked(server) {
			return &server, err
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
	return p.storeToken(ctx, server.Owner)
}

// search lists the servers by agent name. A release clears that early, so it also reads those that
// the machine is known to have had.
func (p *machinePass) search(ctx context.Context, known string) (*maas.Server, error) {
	servers, err := p.api.AllocatedTo(ctx, p.claim.Token)
	if err != nil {
		return nil, fmt.Errorf("listing allocated servers: %w", err)
	}
	ids := []string{known}
	for _, failure := range p.claim.Failures {
		ids = append(ids, failure.SystemID)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if id == "" || slices.ContainsFunc(servers, withID(id)) {
			continue
		}
		server, err := p.read(ctx, id)
		if err != nil {
			return nil, err
		}
		if p.claim.Marked(server) {
			servers = append(servers, server)
		}
	}
	current, spent := p.claim.Sort(servers, known, p.deleting())
	p.spent = spent
	return current, nil
}

// read returns a zero Server for one that has gone, or that is someone else's.
func (p *machinePass) read(ctx context.Context, id string) (maas.Server, error) {
	server, err := p.api.Server(ctx, id)
	switch {
	case errors.Is(err, maas.ErrForbidden):
		err = p.requireGivenAway(ctx, id)
	case errors.Is(err, maas.ErrNotFound):
		err = nil
	}
	if err != nil {
		return maas.Server{}, fmt.Errorf("reading server %s: %w", id, err)
	}
	p.sawServer(id, server)
	return server, nil
}

// requireGivenAway tells a server that was given to someone else from a key that was, and from a
// user who has lost the permission for its pool. MAAS answers all three alike.
func (p *machinePass) requireGivenAway(ctx context.Context, id string) error {
	user, err := p.api.User(ctx)
	if err != nil && !errors.Is(err, maas.ErrNotMAAS) { // A gateway in front of MAAS may not pass the question on.
		return err
	}
	owner := p.machine.Status.Owner
	if owner == "" && id == p.expected() { // A move or a restore has dropped the status.
		owner = p.machine.Annotations[maasv1.UserAnnotation]
	}
	if owner != "" && user.Name != "" && owner != user.Name {
		return p.refused(meta.ReasonPermissionDenied, "%s was allocated to the MAAS user %s, but the key in Secret %s is %s's: use a key of %[2]s",
			id, owner, p.secret, user.Name)
	}
	if id != p.expected() || p.requested(maasv1.OperationRelease, id).Count > 0 || !p.mayStillHold(ctx, id, user) {
		return nil
	}
	return p.refused(meta.ReasonPermissionDenied, "MAAS hides it from the key in Secret %s, but it may still run this machine: give that user the "+
		"permission for its pool; if it is someone else's by now, delete the Machine and remove this object's finalizer", p.secret)
}

// mayStillHold weighs a server that MAAS hides. Only an outside service can take a permission
// away, so without a Node to ask, that decides.
func (p *machinePass) mayStillHold(ctx context.Context, id string, user maas.User) bool {
	if p.deleting() && user.External {
		return true // A Node that is down is cause to replace the machine, but not to forget its server.
	}
	if knownLost := p.machine.Status.SystemID == id && p.machine.Status.MachineState == ""; knownLost {
		return false
	}
	if names := nodeNames(p.machine); p.claim.Published != "" && len(names) > 0 {
		if node, err := p.node(ctx, names...); err == nil {
			return node != nil && node.Ready
		}
	}
	return user.External
}

// requireSameMAAS keeps a Secret that points to another MAAS from making the server look lost.
func (p *machinePass) requireSameMAAS() error {
	last := p.machine.Annotations[maasv1.EndpointAnnotation]
	if p.expected() == "" || last == "" || last == p.api.Endpoint() {
		return nil
	}
	return p.refused(maasv1.ReasonWrongEndpoint, "Server %s was taken from MAAS at %s, and MAAS at %s does not show it as this machine's: correct %s in Secret %s, "+
		"or remove the annotation %s if both are the same MAAS", p.expected(), last, p.api.Endpoint(), endpointKey, p.secret, maasv1.EndpointAnnotation)
}

// storeToken also stores which MAAS the token is used with, and the server's owner once there is one.
func (p *machinePass) storeToken(ctx context.Context, owner string) error {
	return driver.Patch(ctx, func() {
		if p.machine.Annotations[maasv1.TokenAnnotation] != p.claim.Token {
			delete(p.machine.Annotations, maasv1.FailuresAnnotation) // A copied manifest's are not ours.
			metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, maasv1.TokenAnnotation, p.claim.Token)
		}
		metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, maasv1.EndpointAnnotation, p.api.Endpoint())
		if owner != "" {
			metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, maasv1.UserAnnotation, owner)
		}
	})
}
