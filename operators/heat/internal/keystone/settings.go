// Package keystone registers Heat with the identity service, and keeps it registered.
package keystone

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/rackyard/rackyard/operators/heat/internal/fields"
	"github.com/rackyard/rackyard/operators/heat/internal/reach"
)

const cloudsKey = "clouds.yaml"

// Settings say where Keystone is, and how to administer it.
type Settings struct {
	// URL ends in /v3.
	URL    *url.URL
	Region string
	Admin  tokens.AuthOptions
}

// Parse reads a Secret that holds either a clouds.yaml or its `auth` keys.
func Parse(secret *corev1.Secret, cloud string) (Settings, error) {
	r := fields.Of(secret)
	if text, ok := secret.Data[cloudsKey]; ok {
		readCloud(r, text, strings.TrimSpace(cloud))
	}
	base, err := reach.ParseURL(r.Required("auth_url"), "/v3", "/v2.0")
	if err != nil {
		r.Reject("auth_url", err.Error())
		return Settings{}, r.Err()
	}
	base.Path += "/v3"
	s := Settings{URL: base, Region: r.Optional("region_name", "RegionOne"), Admin: readLogin(r)}
	return s, r.Err()
}

func readCloud(r *fields.Reader, text []byte, name string) {
	var file struct {
		Clouds map[string]struct {
			Auth   map[string]string `yaml:"auth"`
			Region string            `yaml:"region_name"`
		} `yaml:"clouds"`
	}
	// The parser's errors may quote a password.
	if yaml.Unmarshal(text, &file) != nil || len(file.Clouds) == 0 {
		r.Reject(cloudsKey, "it is not valid YAML with an entry under `clouds`")
		return
	}
	known := slices.Sorted(maps.Keys(file.Clouds))
	if len(known) == 1 {
		name = cmp.Or(name, known[0])
	}
	cloud, ok := file.Clouds[name]
	if !ok {
		r.Reject(cloudsKey, "set spec.keystone.cloud to one of: "+strings.Join(known, ", "))
	}
	for key, value := range cloud.Auth {
		r.Set(key, value)
	}
	r.Set("region_name", cloud.Region)
}

func readLogin(r *fields.Reader) tokens.AuthOptions {
	if r.Has("application_credential_id") {
		return tokens.AuthOptions{
			ApplicationCredentialID:     r.Required("application_credential_id"),
			ApplicationCredentialSecret: r.Password("application_credential_secret"),
		}
	}
	login := tokens.AuthOptions{Username: r.Required("username"), Password: r.Password("password")}
	login.DomainID, login.DomainName = readDomain(r, "user_")
	switch {
	case r.Has("system_scope"):
		login.Scope.System = true
	case r.Has("project_id"):
		login.Scope.ProjectID = r.Required("project_id")
	default:
		login.Scope.ProjectName = r.Required("project_name")
		login.Scope.DomainID, login.Scope.DomainName = readDomain(r, "project_")
	}
	return login
}

func readDomain(r *fields.Reader, prefix string) (id, name string) {
	if name := r.Optional(prefix+"domain_name", r.Optional("domain_name", "")); name != "" {
		return "", name
	}
	return r.Optional(prefix+"domain_id", DefaultDomainID), ""
}

func (s Settings) client(network reach.Network) *gophercloud.ServiceClient {
	provider := &gophercloud.ProviderClient{HTTPClient: *network.HTTP("keystone", s.URL, callTimeout)}
	return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: s.URL.String() + "/"}
}
