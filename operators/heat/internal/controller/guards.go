package controller

import (
	"context"
	"strings"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/heat/internal/database"
	"github.com/rackyard/rackyard/operators/heat/internal/profile"
	"github.com/rackyard/rackyard/operators/heat/internal/release"
	"github.com/rackyard/rackyard/operators/heat/internal/workload"
	"github.com/rackyard/rackyard/pkg/outcome"
)

// refuseUnsafeChange compares the inputs with those of the last schema sync,
// before anything outside is touched.
func (in *installation) refuseUnsafeChange(context.Context) error {
	if in.state.get(stateRelease) == "" {
		return nil
	}
	if in.config.EncryptionKey == "" {
		return in.keyMissing()
	}
	if workload.Hash(in.config.EncryptionKey) != in.state.get(stateKey) {
		return in.keyChanged()
	}
	if was, now := in.state.get(stateDatabase), in.config.Database.String(); was != now && !in.migrationAccepted() {
		return outcome.Stall(heatv1.ReasonDatabaseChanged,
			"The stacks are in database %s, but Secret %q now names %s: change it back, or move the data and annotate the Heat with %s=%s",
			was, in.heat.Spec.Database.CredentialsRef.Name, now, heatv1.DatabaseMigrationAnnotation, now)
	}

	synced, err := release.Parse(in.state.get(stateRelease))
	if err != nil {
		return outcome.Stall(meta.ReasonSecretInvalid, "Secret %q, key %q: %w", in.state.secret.Name, stateRelease, err)
	}
	want := in.config.Profile.Release
	if err := release.CheckUpgrade(synced, want); err != nil && !in.releaseForced() {
		return outcome.Stall(heatv1.ReasonReleaseRefused, "Release %w: change spec.release and the images, or annotate the Heat with %s=%s",
			err, heatv1.ForceReleaseAnnotation, want)
	}
	return nil
}

// guardPasswordChange holds back a new database password, which locks out the
// running pods, while a later step could keep their replacements away.
func (in *installation) guardPasswordChange(ctx context.Context) error {
	db := in.config.Database
	if db.Admin == nil || in.state.get(stateSyncedDatabase) != db.String() || in.state.get(stateLogin) == in.loginFingerprint() {
		return nil
	}
	var other string
	switch {
	case in.state.get(stateSchema) != in.schemaRevision():
		other = "the images"
	case in.state.get(stateRegistration) != "" && !in.isRegistered():
		other = "Heat's Keystone passwords, settings or CA bundle"
	default:
		return nil
	}
	// Once the server takes the new password, waiting protects no pod.
	db.Admin = nil
	if _, err := in.PrepareDatabase(ctx, in.network, db, database.Ownership{}); err == nil {
		return nil
	}
	return outcome.Stall(meta.ReasonSpecInvalid,
		"The password in Secret %q changed together with %s, and a failure would leave the old pods locked out: change one at a time. "+
			"Put the old database password back until the Heat is Ready, or set the new one on the server yourself",
		in.heat.Spec.Database.CredentialsRef.Name, other).After(in.CheckInterval)
}

// refuseWrongContents asks the data itself, so it also protects a database
// that the operator has no record of.
func (in *installation) refuseWrongContents() error {
	switch db := in.config.Database; {
	case in.contents.HasSchema && in.config.EncryptionKey == "":
		return in.keyMissing()
	case !in.contents.ReadableWith(in.config.EncryptionKey):
		return in.keyChanged()
	case !in.contents.HasSchema && in.state.get(stateSyncedDatabase) == db.String():
		return outcome.Stall(heatv1.ReasonDatabaseChanged,
			"Database %s has lost Heat's tables: restore it, or delete Secret %q to start without stacks", db, in.state.secret.Name)
	default:
		return nil
	}
}

func (in *installation) keyMissing() error {
	return outcome.Stall(heatv1.ReasonEncryptionKeyMissing,
		"Heat has used database %s, and a new key could not read its stacks: restore Secret %q, or supply the key as %q in spec.secret%s",
		in.config.Database, in.generated.secret.Name, in.heat.Spec.PasswordSelectors.AuthEncryptionKey, in.whereTheKeyIs())
}

func (in *installation) keyChanged() error {
	return outcome.Stall(heatv1.ReasonEncryptionKeyChanged,
		"The stacks were encrypted with another key, and this one would make them unreadable: put the original key back%s", in.whereTheKeyIs())
}

func (in *installation) whereTheKeyIs() string {
	if in.heat.Status.HeatEngineReadyCount == 0 {
		return ""
	}
	return " (the running engines' copy is in Secret " + configName(workload.Name(in.heat.Name, profile.Engine.Name)) + ")"
}

func (in *installation) migrationAccepted() bool {
	return strings.TrimSpace(in.heat.Annotations[heatv1.DatabaseMigrationAnnotation]) == in.config.Database.String()
}

func (in *installation) releaseForced() bool {
	forced, err := release.Parse(in.heat.Annotations[heatv1.ForceReleaseAnnotation])
	return err == nil && forced == in.config.Profile.Release
}
