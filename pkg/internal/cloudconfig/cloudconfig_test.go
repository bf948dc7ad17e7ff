package cloudconfig_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/pkg/internal/cloudconfig"
)

func TestLoad(t *testing.T) {
	const noPassword = "clouds: {a: {auth: {auth_url: 'http://localhost', username: u}}}"
	type values = map[string]string
	for name, tc := range map[string]struct {
		files, env        values
		want, ca, wantErr string
	}{
		"secure.yaml is merged, and digits stay text": {
			files: values{"clouds.yaml": noPassword, "secure.yaml": "clouds: {a: {auth: {password: 0123}}}"},
			want:  `clouds: {a: {auth: {auth_url: "http://localhost", username: u, password: "0123"}}}`,
		},
		"OS_PASSWORD completes the dashboard's file": {
			files: values{"clouds.yml": noPassword},
			env:   values{"OS_PASSWORD": "p", "OS_REGION_NAME": "Two"},
			want:  `clouds: {a: {region_name: Two, auth: {auth_url: "http://localhost", username: u, password: p}}}`,
		},
		"the CA is read, and its path dropped": {
			files: values{"ca.pem": "PEM", "clouds.yaml": "clouds: {a: {cacert: ca.pem, auth: {auth_url: x, password: p}}}"},
			want:  "clouds: {a: {auth: {auth_url: x, password: p}}}",
			ca:    "PEM",
		},
		"an openrc wins over a file that nobody named": {
			files: values{"clouds.yaml": noPassword},
			env:   values{"OS_AUTH_URL": "x\r", "OS_TENANT_NAME": "admin", "OS_PASSWORD": "p"},
			want:  "clouds: {openstack: {auth: {auth_url: x, project_name: admin, password: p}}}",
		},
		"no password":   {files: values{"clouds.yaml": noPassword}, wantErr: "set OS_PASSWORD"},
		"unknown cloud": {files: values{"clouds.yaml": noPassword}, env: values{"OS_CLOUD": "b"}, wantErr: `no cloud "b", only a`},
		"malformed":     {files: values{"clouds.yaml": "clouds:\n  a:\n    auth: hunter2"}, wantErr: "malformed near line 3"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			for file, content := range tc.files {
				require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600))
			}
			cloud, err := cloudconfig.Source{Getenv: func(key string) string { return tc.env[key] }}.Load()
			if tc.wantErr != "" {
				require.ErrorContains(t, err, tc.wantErr)
				assert.NotContains(t, err.Error(), "hunter2")
				return
			}
			require.NoError(t, err)
			assert.YAMLEq(t, tc.want, string(cloud.YAML))
			assert.Equal(t, tc.ca, string(cloud.CA))
		})
	}
}
