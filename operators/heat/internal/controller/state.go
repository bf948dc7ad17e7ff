package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/operators/heat/internal/workload"
)

const (
	generatedSuffix = "generated"
	stateSuffix     = "state"
)

// The keys of the state Secret.
const (
	// stateKey is a fingerprint of the encryption key.
	stateKey = "keyFingerprint"
	// stateDatabase is the database that the key belongs to.
	stateDatabase = "database"
	// stateRelease is set once the schema has been synced. Until then no pod has run, and anything may change.
	stateRelease = "release"
	// stateSchema identifies the images and the database of the last sync.
	stateSchema = "schemaRevision"
	// stateSyncedDatabase is that database. It lags behind stateDatabase during a move.
	stateSyncedDatabase = "syncedDatabase"
	// stateLogin is a fingerprint of the database login that last worked.
	stateLogin = "loginFingerprint"
	// stateDatabaseUser is the database user that this Heat created, with its server.
	stateDatabaseUser = "databaseUser"
	// stateRegistration is a fingerprint of what Keystone was last set up with.
	stateRegistration = "registrationFingerprint"
)

// state is a Secret that has no owner, and so outlives its Heat and the
// Heat's status. Its resource version makes each save a compare-and-swap.
type state struct{ secret *corev1.Secret }

func (s state) get(key string) string { return string(s.secret.Data[key]) }

func (in *installation) loadState(ctx context.Context) (err error) {
	if in.state, err = in.load(ctx, stateSuffix); err == nil {
		in.heat.Status.Release = in.state.get(stateRelease)
	}
	return err
}

func (in *installation) load(ctx context.Context, suffix string) (state, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: in.heat.Namespace, Name: workload.Name(in.heat.Name, suffix)}}
	if err := in.store.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return state{}, fmt.Errorf("reading Secret %q: %w", secret.Name, err)
	}
	return state{secret}, nil
}

// save stores the values, unless they are stored already.
func (in *installation) save(ctx context.Context, s state, values map[string]string) error {
	if s.secret.Data == nil {
		s.secret.Data = map[string][]byte{}
	}
	changed := false
	for key, value := range values {
		changed = changed || s.get(key) != value
		s.secret.Data[key] = []byte(value)
	}
	switch {
	case !changed:
		return nil
	case s.secret.ResourceVersion == "":
		s.secret.Labels = workload.Labels(in.heat.Name)
		return explainWrite(s.secret, in.store.Create(ctx, s.secret))
	default:
		return explainWrite(s.secret, in.store.Update(ctx, s.secret))
	}
}
