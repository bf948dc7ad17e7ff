package controller

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/operators/heat/internal/database"
	"github.com/rackyard/rackyard/operators/heat/internal/fields"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// generatedKeys are the keys of the generated Secret, whatever the spec's selectors are.
var generatedKeys = heatv1.PasswordSelectors{
	Service:                  "HeatPassword",
	StackDomainAdminPassword: "HeatStackDomainAdminPassword",
	AuthEncryptionKey:        "HeatAuthEncryptionKey",
}

// ownSecrets points at Heat's own secrets, by the keys that hold them.
func (in *installation) ownSecrets(keys heatv1.PasswordSelectors) []ownSecret {
	return []ownSecret{
		{keys.Service, &in.config.Identity.ServiceUser.Password},
		{keys.StackDomainAdminPassword, &in.config.Identity.DomainAdmin.Password},
		{keys.AuthEncryptionKey, &in.config.EncryptionKey},
	}
}

type ownSecret struct {
	key   string
	value *string
}

// readOwnSecrets prefers what the user supplies to what was generated, and may leave some empty.
func (in *installation) readOwnSecrets(ctx context.Context) (err error) {
	if spec := &in.heat.Spec; spec.Secret != "" {
		supplied, err := in.secret(ctx, spec.Secret)
		if err != nil {
			return err
		}
		if err := in.fillFrom(supplied, spec.PasswordSelectors); err != nil {
			return err
		}
		if identity := &in.config.Identity; identity.DomainAdmin.Password == "" {
			identity.DomainAdmin.Password = identity.ServiceUser.Password
		}
	}
	if in.generated, err = in.load(ctx, generatedSuffix); err != nil {
		return err
	}
	return in.fillFrom(in.generated.secret, generatedKeys)
}

func (in *installation) fillFrom(secret *corev1.Secret, keys heatv1.PasswordSelectors) error {
	r := fields.Of(secret)
	for _, own := range in.ownSecrets(keys) {
		if *own.value == "" && r.Has(own.key) {
			*own.value = r.Password(own.key)
		}
	}
	key := in.config.EncryptionKey
	if r.Err() != nil || key == "" {
		return r.Err()
	}
	var problem string
	switch {
	case strings.ContainsFunc(key, func(c rune) bool { return c > unicode.MaxASCII }):
		problem = "use ASCII only"
	case len(key) == 16 || len(key) == 24:
		problem = "Heat reads a legacy key as if it were repeated up to that length, so write it out that way"
	case len(key) != database.KeyLength:
		problem = "correct it, or remove it to have one generated for a new database"
	default:
		return nil
	}
	return outcome.Stall(heatv1.ReasonEncryptionKeyInvalid, "The encryption key in Secret %q, key %q, has %d bytes and must have %d characters: %s",
		secret.Name, keys.AuthEncryptionKey, len(key), database.KeyLength, problem)
}

// generateSecrets fills the gaps, and records which key belongs to which
// database. Both are stored before anything can be encrypted with the key.
func (in *installation) generateSecrets(ctx context.Context) error {
	generated := map[string]string{}
	for _, own := range in.ownSecrets(generatedKeys) {
		if *own.value == "" {
			*own.value = randomText(database.KeyLength)
			generated[own.key] = *own.value
		}
	}
	if err := in.save(ctx, in.generated, generated); err != nil {
		return err
	}
	return in.save(ctx, in.state, map[string]string{
		stateKey:      workload.Hash(in.config.EncryptionKey),
		stateDatabase: in.config.Database.String(),
		stateLogin:    in.loginFingerprint(),
	})
}

// loginFingerprint is salted with the key, since a password may be guessable.
func (in *installation) loginFingerprint() string {
	return workload.Hash([]string{in.config.EncryptionKey, in.config.Database.Password})
}

func randomText(length int) string {
	random := make([]byte, length)
	_, _ = rand.Read(random) // It never fails.
	return base64.RawURLEncoding.EncodeToString(random)[:length]
}
