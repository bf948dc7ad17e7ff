package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rackyard/rackyard/operators/heat/internal/keystone"
	"github.com/rackyard/rackyard/operators/heat/internal/profile"
)

const (
	pasteFile = "api-paste.ini"
	// exitMargin lets a daemon give up by itself before the kubelet kills it.
	exitMargin = 5
)

func defaults(in Installation, c Component) string {
	f := &ini{}
	general(f, in, c)
	storage(f, in, c)
	messaging(f, in)
	identity(f, in, c)
	clients(f, in)
	if c.Role.IsAPI() {
		api(f, in, c)
	}
	return f.String()
}

func general(f *ini, in Installation, c Component) {
	f.section("DEFAULT")
	f.set("use_stderr", "true")
	f.set("log_dir", "") // Some images set these, to a read-only folder.
	f.set("log_file", "")
	f.set("transport_url", in.Messaging.URL())
	f.set("rpc_response_timeout", fmt.Sprint(in.APITimeout))
	f.set("auth_encryption_key", in.EncryptionKey)
	f.set("stack_user_domain_name", in.Identity.StackDomain)
	f.set("stack_domain_admin", in.Identity.DomainAdmin.Name)
	f.set("stack_domain_admin_password", in.Identity.DomainAdmin.Password)
	f.set("region_name_for_services", in.Identity.Region)
	f.set("server_keystone_endpoint_type", "public")
	if !c.Role.IsAPI() {
		f.set("num_engine_workers", fmt.Sprint(c.Workers))
		f.set("graceful_shutdown_timeout", fmt.Sprint(c.GraceSeconds-exitMargin))
	}
}

func storage(f *ini, in Installation, c Component) {
	f.section("database")
	f.set("connection", in.Database.URL(profile.Path(profile.CAFile)))
	if !c.OneShot {
		f.set("max_retries", "-1")
		f.set("db_max_retries", "-1")
	}
	if in.Galera {
		f.set("mysql_wsrep_sync_wait", "1")
	}
}

func messaging(f *ini, in Installation) {
	if in.CABundle != nil {
		f.section("oslo_messaging_rabbit")
		trust(f, in, "ssl_ca_file")
	}
	f.section("oslo_messaging_notifications")
	if in.Notifications == nil {
		f.set("driver", "noop")
		return
	}
	f.set("driver", "messagingv2")
	f.set("transport_url", in.Notifications.URL())
}

func identity(f *ini, in Installation, c Component) {
	f.section("keystone_authtoken")
	login(f, in)
	scope(f, in)
	f.set("www_authenticate_uri", in.AuthURL)
	// Application credentials with access rules are refused without it.
	f.set("service_type", cmp.Or(c.Role.ServiceType, profile.API.ServiceType))
	tokenCache(f, in.Memcached)

	// A trust is the scope here, so naming a project is an error.
	f.section("trustee")
	login(f, in)

	f.section("ec2authtoken")
	login(f, in)
	scope(f, in)
	f.set("auth_uri", in.AuthURL) // This and ca_file are for releases before OSSA-2025-002.
	trust(f, in, "ca_file")
}

func login(f *ini, in Installation) {
	f.set("auth_type", "password")
	f.set("auth_url", in.AuthURL)
	f.set("username", in.Identity.ServiceUser.Name)
	f.set("password", in.Identity.ServiceUser.Password)
	f.set("user_domain_id", keystone.DefaultDomainID)
	trust(f, in, "cafile")
}

func scope(f *ini, in Installation) {
	f.set("project_name", in.Identity.ServiceProject)
	f.set("project_domain_id", keystone.DefaultDomainID)
	f.set("region_name", in.Identity.Region)
	f.set("interface", "internal")
}

func tokenCache(f *ini, servers []string) {
	if len(servers) == 0 {
		return
	}
	spelled := make([]string, len(servers))
	for i, server := range servers {
		spelled[i] = strings.Replace(server, "[", "inet6:[", 1)
	}
	f.set("memcached_servers", strings.Join(spelled, ","))
	// With the defaults, a server that restarts stalls the API for minutes.
	f.set("memcache_pool_dead_retry", "10")
	f.set("memcache_pool_socket_timeout", "1")
	f.set("memcache_pool_conn_get_timeout", "2")
}

func clients(f *ini, in Installation) {
	f.section("clients")
	f.set("endpoint_type", "internalURL")
	trust(f, in, "ca_file")

	// This is where the URLs come from that guests signal to.
	f.section("clients_heat")
	f.set("endpoint_type", "publicURL")
}

func api(f *ini, in Installation, c Component) {
	f.section(c.Role.Section)
	f.set("bind_port", fmt.Sprint(c.Role.Port))
	f.set("workers", fmt.Sprint(c.Workers))
	if c.Certificate != nil {
		f.set("cert_file", profile.Path(profile.CertFile))
		f.set("key_file", profile.Path(profile.KeyFile))
	}

	f.section("oslo_middleware")
	f.set("enable_proxy_headers_parsing", "true")

	paste := in.Profile.PasteFile
	if in.Custom.Files[pasteFile] != "" || c.Custom.Files[pasteFile] != "" {
		paste = profile.Path(pasteFile)
	}
	if paste != "" {
		f.section("paste_deploy")
		f.set("api_paste_config", paste)
	}
}

func trust(f *ini, in Installation, option string) {
	if in.CABundle != nil {
		f.set(option, profile.Path(profile.CAFile))
	}
}
