package inputs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/rackyard/rackyard/apis/dataplane/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/dataplane/internal/vars"
	"github.com/rackyard/rackyard/pkg/outcome"
	"github.com/rackyard/rackyard/pkg/secrets"
)

// Loader reads each object of one namespace at most once, so that all hosts of
// one pass see the same inputs. A bad input is reported as an outcome.
type Loader struct {
	Shared

	client    client.Reader
	cache     client.Reader
	namespace string
	sources   memo[Source, map[string][]byte]
	keys      memo[string, []byte]
	groups    memo[string, *group]
	specs     memo[string, *v1.OpenStackDataPlaneServiceSpec]
	services  memo[serviceVariant, string]
}

// NewLoader returns a Loader that reads through reader. It looks for duplicates
// and servers in cache, which must have the index IdentityIndex.
func NewLoader(reader, cache client.Reader, namespace string) *Loader {
	return &Loader{client: reader, cache: cache, namespace: namespace, Shared: Shared{
		Groups:   map[string]vars.Map{},
		Keys:     map[string][]byte{},
		Services: map[string]*Service{},
		Settings: map[string]Settings{},
	}}
}

type memo[K comparable, V any] struct{ results map[K]result[V] }

type result[V any] struct {
	value V
	err   error
}

func (m *memo[K, V]) get(key K, load func() (V, error)) (V, error) {
	r, known := m.results[key]
	if !known {
		r.value, r.err = load()
		if m.results == nil {
			m.results = map[K]result[V]{}
		}
		m.results[key] = r
	}
	return r.value, r.err
}

func (l *Loader) get(ctx context.Context, name string, into client.Object) error {
	return l.client.Get(ctx, client.ObjectKey{Namespace: l.namespace, Name: name}, into)
}

// read returns the data of a Secret or ConfigMap, or nil if it is optional and absent.
func (l *Loader) read(ctx context.Context, ref reference) (map[string][]byte, error) {
	data, err := l.sources.get(ref.Source, func() (map[string][]byte, error) {
		if strings.ContainsAny(ref.Name, "/%") || ref.Name == "" {
			return nil, outcome.Stall(meta.ReasonSpecInvalid, "%q is not the name of a Secret or ConfigMap in this namespace: correct it", ref.Name)
		}
		if ref.Secret {
			return l.readSecret(ctx, ref.Name)
		}
		return l.readConfigMap(ctx, ref.Name)
	})
	if ref.optional && outcome.Of(err).Kind == outcome.KindWait {
		return nil, nil
	}
	return data, err
}

func (l *Loader) readSecret(ctx context.Context, name string) (map[string][]byte, error) {
	secret, err := secrets.Get(ctx, l.client, l.namespace, name)
	if err != nil {
		return nil, err
	}
	for _, value := range secret.Data {
		l.Sensitive = append(l.Sensitive, string(value))
	}
	return secret.Data, nil
}

func (l *Loader) readConfigMap(ctx context.Context, name string) (map[string][]byte, error) {
	var configMap corev1.ConfigMap
	if err := l.get(ctx, name, &configMap); apierrors.IsNotFound(err) {
		return nil, outcome.Wait(v1.ReasonConfigMapMissing, "ConfigMap %q does not exist in namespace %q: create it", name, l.namespace)
	} else if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %q: %w", name, err)
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data, nil
}

// privateKey returns a key in the form that ssh demands, whatever editor saved it.
func (l *Loader) privateKey(ctx context.Context, secret string) ([]byte, error) {
	return l.keys.get(secret, func() ([]byte, error) {
		data, err := l.read(ctx, reference{Source: Source{Secret: true, Name: secret}})
		if err != nil {
			return nil, err
		}
		text := strings.TrimSpace(strings.ReplaceAll(string(data[corev1.SSHAuthPrivateKey]), "\r", ""))
		if text == "" {
			return nil, outcome.Stall(meta.ReasonSecretInvalid, "Secret %q has no value for key %q: add the private SSH key", secret, corev1.SSHAuthPrivateKey)
		}
		key := []byte(text + "\n")
		_, err = ssh.ParseRawPrivateKey(key)
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
			return nil, outcome.Stall(meta.ReasonSecretInvalid, "The key in Secret %q has a passphrase: store it without one", secret)
		} else if err != nil {
			return nil, outcome.Stall(meta.ReasonSecretInvalid, "Key %q of Secret %q is not a private SSH key: replace it", corev1.SSHAuthPrivateKey, secret)
		}
		return key, nil
	})
}

// userVars returns the variables that settings give, by reference and inline.
func (l *Loader) userVars(ctx context.Context, owner string, settings v1.NodeSettings) (vars.Map, error) {
	referenced := vars.Map{}
	for _, from := range settings.AnsibleVarsFrom {
		ref := dataSource(from.DataSource)
		data, err := l.read(ctx, ref)
		if err != nil {
			return nil, err
		}
		parse := vars.FromText
		if ref.Secret {
			parse = vars.FromSecret
		}
		for key, value := range data {
			referenced[from.Prefix+key] = parse(value)
		}
	}
	inline, err := inlineVars(settings)
	if err != nil {
		return nil, outcome.Stall(v1.ReasonVariablesInvalid, "ansibleVars of %s is invalid (%w): correct it", owner, err)
	}
	return vars.Merge(referenced, inline), nil
}

func inlineVars(settings v1.NodeSettings) (vars.Map, error) {
	if settings.AnsibleVars == nil {
		return nil, nil
	}
	return vars.Parse(settings.AnsibleVars.Raw)
}
