package nova

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"go.yaml.in/yaml/v3"
)

// Config says how to reach one region of a cloud.
type Config struct {
	// CloudsYAML is the content of a clouds.yaml. The files that it names are never opened.
	CloudsYAML []byte
	// Cloud selects an entry, and may be empty if there is only one.
	Cloud string
	// CABundle holds the PEM certificates to trust instead of the system's.
	CABundle []byte
	// Region and Interface override those of the entry.
	Region, Interface string
	// Timeout bounds each request. The default is one minute.
	Timeout time.Duration
}

// settings is a Config that has been checked.
type settings struct {
	auth     gophercloud.AuthOptions
	endpoint gophercloud.EndpointOpts
	tls      *tls.Config
}

func invalid(format string, args ...any) error {
	return failure("reading clouds.yaml", ErrInvalidConfig, format, args...)
}

// parse stands in for gophercloud's clouds.Parse, which would let a Secret's author
// read the operator's own files and environment.
func (c Config) parse() (settings, error) {
	cloud, err := c.entry()
	if err != nil {
		return settings{}, err
	}
	var s settings
	if s.auth, err = authOptions(cloud); err != nil {
		return settings{}, err
	}
	if s.endpoint, err = c.endpointOptions(cloud); err != nil {
		return settings{}, err
	}
	s.tls, err = c.tlsConfig(cloud)
	return s, err
}

var yamlLine = regexp.MustCompile(`line \d+`)

func (c Config) entry() (clouds.Cloud, error) {
	var file clouds.Clouds
	if err := yaml.Unmarshal(c.CloudsYAML, &file); err != nil {
		// The parser's message may quote a password.
		return clouds.Cloud{}, invalid("the YAML is malformed near %s", cmp.Or(yamlLine.FindString(err.Error()), "its start"))
	}
	names := slices.Sorted(maps.Keys(file.Clouds))
	name := strings.TrimSpace(c.Cloud)
	switch {
	case len(names) == 0:
		return clouds.Cloud{}, invalid(`it has no entry under "clouds"`)
	case name == "" && len(names) > 1:
		return clouds.Cloud{}, invalid("it has several clouds (%s); name one", strings.Join(names, ", "))
	case name == "":
		name = names[0]
	}
	cloud, ok := file.Clouds[name]
	if !ok {
		return clouds.Cloud{}, invalid("it has no cloud %q, only %s", name, strings.Join(names, ", "))
	}
	if cloud.AuthInfo == nil {
		return clouds.Cloud{}, invalid(`cloud %q has no "auth" section`, name)
	}
	return cloud, nil
}

func authOptions(cloud clouds.Cloud) (gophercloud.AuthOptions, error) {
	auth := cloud.AuthInfo
	options := gophercloud.AuthOptions{IdentityEndpoint: strings.TrimSpace(auth.AuthURL), AllowReauth: true}
	address, err := url.Parse(options.IdentityEndpoint)
	if err != nil || address.Host == "" || address.User != nil || (address.Scheme != "http" && address.Scheme != "https") {
		return options, invalid("auth_url must be an http or https URL without credentials")
	}

	if options.UserID = auth.UserID; options.UserID == "" && auth.Username != "" {
		options.Username = auth.Username
		options.DomainID, options.DomainName = domain(auth, auth.UserDomainID, auth.UserDomainName)
	}
	hasUser := options.UserID != "" || options.Username != ""

	switch {
	case auth.ApplicationCredentialSecret != "":
		if auth.ApplicationCredentialID == "" && (auth.ApplicationCredentialName == "" || !hasUser) {
			return options, invalid("an application credential needs application_credential_id, or its name and its user")
		}
		// The credential carries its project, and Keystone refuses any other scope.
		options.ApplicationCredentialID = auth.ApplicationCredentialID
		options.ApplicationCredentialName = auth.ApplicationCredentialName
		options.ApplicationCredentialSecret = auth.ApplicationCredentialSecret
		return options, nil
	case auth.Password != "" && hasUser:
		options.Password = auth.Password
		options.Scope, err = projectScope(auth)
		return options, err
	default:
		return options, invalid("auth needs username and password, or application_credential_id and application_credential_secret")
	}
}

func projectScope(auth *clouds.AuthInfo) (*gophercloud.AuthScope, error) {
	switch {
	case auth.ProjectID != "":
		return &gophercloud.AuthScope{ProjectID: auth.ProjectID}, nil
	case auth.ProjectName != "":
		id, name := domain(auth, auth.ProjectDomainID, auth.ProjectDomainName)
		return &gophercloud.AuthScope{ProjectName: auth.ProjectName, DomainID: id, DomainName: name}, nil
	default:
		return nil, invalid("auth needs project_name or project_id, because Nova accepts only project-scoped tokens")
	}
}

// domain returns either an ID or a name, since gophercloud refuses to send both.
func domain(auth *clouds.AuthInfo, id, name string) (domainID, domainName string) {
	if id == "" && name == "" {
		id, name = auth.DomainID, auth.DomainName
	}
	if id == "" && name != "" {
		return "", name
	}
	return cmp.Or(id, auth.DefaultDomain, "default"), ""
}

func (c Config) endpointOptions(cloud clouds.Cloud) (gophercloud.EndpointOpts, error) {
	region := cmp.Or(c.Region, cloud.RegionName)
	if region == "" && len(cloud.Regions) == 1 {
		region = cloud.Regions[0].Name
	}
	written := cmp.Or(c.Interface, cloud.Interface, cloud.EndpointType, "public")
	name := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(written)), "url")
	if !slices.Contains([]string{"public", "internal", "admin"}, name) {
		return gophercloud.EndpointOpts{}, invalid("interface %q is not public, internal or admin", written)
	}
	return gophercloud.EndpointOpts{Region: strings.TrimSpace(region), Availability: gophercloud.Availability(name)}, nil
}

func (c Config) tlsConfig(cloud clouds.Cloud) (*tls.Config, error) {
	if cloud.ClientCertFile != "" {
		return nil, invalid("client certificates (cert, key) are not supported")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	config.InsecureSkipVerify = cloud.Verify != nil && !*cloud.Verify
	if len(c.CABundle) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(c.CABundle) {
			return nil, failure("reading the CA bundle", ErrInvalidConfig, "it holds no PEM certificate")
		}
	}
	return config, nil
}
