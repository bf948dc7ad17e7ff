package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/operators/heat/internal/keystone"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// visit is the last successful comparison of Keystone with a Heat.
type visit struct {
	revision string
	time     time.Time
}

// register comes after the schema sync, which may fail, and right before the
// rollout, because a new password locks out the pods that have the old one.
//
// A failure holds back only a rollout that needs something new of Keystone. Any
// other goes ahead: it may bring the password that the database now demands.
func (in *installation) register(ctx context.Context) error {
	if err := in.visitKeystone(ctx); err != nil && !in.isRegistered() {
		return in.keystoneFailed(err)
	} else if err != nil {
		in.keystoneTrouble = in.keystoneFailed(err)
	}
	in.heat.Status.PublicURL = in.api.publicURL.String()
	return in.save(ctx, in.state, map[string]string{stateRegistration: in.registrationFingerprint()})
}

func (in *installation) reportKeystone(context.Context) error { return in.keystoneTrouble }

func (in *installation) visitKeystone(ctx context.Context) error {
	now := visit{time: time.Now(), revision: fmt.Sprint(in.heat.UID, in.heat.Generation, workload.Hash(in.keystone.Admin), in.registrationFingerprint())}
	stored, _ := in.registered.Load(in.key)
	if last, _ := stored.(visit); last.revision == now.revision && time.Since(last.time) < in.DriftInterval {
		return nil
	}
	in.registered.Delete(in.key)
	if err := keystone.Register(ctx, in.network, in.keystone, in.config.Identity); err != nil {
		return err
	}
	in.registered.Store(in.key, now)
	return nil
}

// isRegistered reports whether Keystone was last set up just as the pods will expect it.
func (in *installation) isRegistered() bool {
	return in.state.get(stateRegistration) == in.registrationFingerprint()
}

// registrationFingerprint is salted with the key, since a password may be guessable.
func (in *installation) registrationFingerprint() string {
	identity := in.config.Identity
	identity.Adopt = false // It is a consent, and no part of the result.
	return workload.Hash([]string{in.config.EncryptionKey, in.config.AuthURL, workload.Hash(identity), string(in.config.CABundle)})
}

func (in *installation) keystoneFailed(err error) error {
	if errors.Is(err, keystone.ErrConflict) {
		return outcome.Stall(heatv1.ReasonKeystoneConflict, "In Keystone, %w. Give this Heat its own region and user names, "+
			"or set spec.keystone.adoptExisting to replace the other installation", err).After(in.DriftInterval)
	}
	return in.unavailable(heatv1.ReasonKeystoneUnavailable, "Keystone at "+in.config.AuthURL, in.heat.Spec.Keystone.CredentialsRef.Name, err)
}
