// Package cloudconfig finds a user's OpenStack credentials where the openstack
// CLI would, and reduces them to one self-contained cloud.
package cloudconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"go.yaml.in/yaml/v3"
)

// Source says where to look. Empty fields fall back on the environment.
type Source struct {
	File, Cloud, Region string
	Getenv              func(string) string
}

// Cloud is one cloud, which refers to no file.
type Cloud struct {
	Name string
	// Origin says where it was found.
	Origin string
	// YAML is a clouds.yaml with this entry alone.
	YAML []byte
	// CA is the content of the entry's cacert, if it has one.
	CA []byte

	place string
}

// Load prefers a named cloud or file, then OS_AUTH_URL, then the usual files.
func (s Source) Load() (Cloud, error) {
	name := strings.TrimSpace(cmp.Or(s.Cloud, s.Getenv("OS_CLOUD")))
	if name == "" && s.File == "" && s.Getenv("OS_AUTH_URL") != "" {
		return s.finish("openstack", "the OS_* variables", ".", s.fromVariables())
	}
	path := cmp.Or(s.File, s.Getenv("OS_CLIENT_CONFIG_FILE"), s.search("clouds"))
	if path == "" {
		return Cloud{}, errors.New("found neither a clouds.yaml nor OS_AUTH_URL: give --clouds-file, or source an openrc file")
	}
	name, entry, err := s.fromFiles(path, name)
	if err != nil {
		return Cloud{}, err
	}
	return s.finish(name, path, filepath.Dir(path), entry)
}

func (s Source) finish(name, origin, dir string, entry clouds.Cloud) (Cloud, error) {
	auth := entry.AuthInfo
	if auth == nil || auth.AuthURL == "" {
		return Cloud{}, fmt.Errorf("cloud %q from %s has no auth_url", name, origin)
	}
	// The dashboard's clouds.yaml comes without the password.
	if auth.ApplicationCredentialSecret == "" {
		if auth.Password = cmp.Or(auth.Password, s.Getenv("OS_PASSWORD")); auth.Password == "" {
			return Cloud{}, fmt.Errorf("cloud %q from %s has no password or application credential: add one, or set OS_PASSWORD", name, origin)
		}
	}
	if entry.ClientCertFile != "" {
		return Cloud{}, fmt.Errorf("cloud %q from %s needs a client certificate, which a Fleet does not support", name, origin)
	}
	entry.RegionName = strings.TrimSpace(cmp.Or(s.Region, s.Getenv("OS_REGION_NAME"), entry.RegionName))

	cloud := Cloud{Name: name, Origin: origin, place: placeOf(entry)}
	var err error
	if path := cmp.Or(entry.CACertFile, s.Getenv("OS_CACERT")); path != "" {
		if cloud.CA, err = os.ReadFile(s.resolve(path, dir)); err != nil {
			return Cloud{}, fmt.Errorf("reading the cacert of cloud %q: %w", name, err)
		}
		entry.CACertFile = ""
	}
	cloud.YAML, err = yaml.Marshal(clouds.Clouds{Clouds: map[string]clouds.Cloud{name: entry}})
	return cloud, err
}

// resolve reads a relative path from the working directory, else beside clouds.yaml.
func (s Source) resolve(path, dir string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(s.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) || exists(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// SameRegionAs fails if a clouds.yaml from an earlier Load is for another cloud
// or region, whose hosts may well have the same names.
func (c Cloud) SameRegionAs(stored []byte) error {
	var earlier clouds.Clouds
	_ = yaml.Unmarshal(stored, &earlier) // A damaged file names no other cloud.
	for _, entry := range earlier.Clouds {
		if entry.AuthInfo != nil && placeOf(entry) != c.place {
			return fmt.Errorf("is connected to %s, not to %s", placeOf(entry), c.place)
		}
	}
	return nil
}

func placeOf(entry clouds.Cloud) string {
	url := strings.TrimSuffix(strings.TrimRight(strings.ToLower(strings.TrimSpace(entry.AuthInfo.AuthURL)), "/"), "/v3")
	return strings.TrimSpace(url + " " + entry.RegionName)
}

func (s Source) fromVariables() clouds.Cloud {
	get := func(names ...string) string {
		for _, name := range names {
			if value := strings.TrimSpace(s.Getenv("OS_" + name)); value != "" {
				return value
			}
		}
		return ""
	}
	entry := clouds.Cloud{
		Interface:      get("INTERFACE", "ENDPOINT_TYPE"),
		ClientCertFile: get("CERT"),
		AuthInfo: &clouds.AuthInfo{
			AuthURL:                     get("AUTH_URL"),
			Username:                    get("USERNAME"),
			UserID:                      get("USER_ID"),
			UserDomainName:              get("USER_DOMAIN_NAME"),
			UserDomainID:                get("USER_DOMAIN_ID"),
			ProjectName:                 get("PROJECT_NAME", "TENANT_NAME"),
			ProjectID:                   get("PROJECT_ID", "TENANT_ID"),
			ProjectDomainName:           get("PROJECT_DOMAIN_NAME"),
			ProjectDomainID:             get("PROJECT_DOMAIN_ID"),
			DomainName:                  get("DOMAIN_NAME"),
			DomainID:                    get("DOMAIN_ID"),
			DefaultDomain:               get("DEFAULT_DOMAIN"),
			ApplicationCredentialID:     get("APPLICATION_CREDENTIAL_ID"),
			ApplicationCredentialName:   get("APPLICATION_CREDENTIAL_NAME"),
			ApplicationCredentialSecret: get("APPLICATION_CREDENTIAL_SECRET"),
		},
	}
	if insecure := strings.ToLower(get("INSECURE")); insecure == "true" || insecure == "1" {
		entry.Verify = new(false)
	}
	return entry
}
