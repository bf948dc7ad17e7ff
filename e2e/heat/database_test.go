//go:build e2e

package heat_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	heatv1 "github.com/rackyard/rackyard/apis/heat/v1beta1"
	"github.com/rackyard/rackyard/e2e/internal/component/heat"
	"github.com/rackyard/rackyard/e2e/internal/component/openstack"
)

// This test needs no pods, so its image does not exist, and a Heat that is past the database waits for its schema.
func TestHeatSetsThePasswordOfItsOwnDatabaseUserOnly(t *testing.T) {
	f := newFixture(t)
	f.heat.Spec.ContainerImage = "localhost/absent:1"
	own, shared := f.site.Name, f.site.Name+"-2"
	hasPassword := func(user, password string) bool {
		return f.sql(fmt.Sprintf("SELECT authentication_string = PASSWORD(X'%x') FROM mysql.user WHERE user = '%s'", password, user)) == "1\n"
	}
	rotate := func(user, password string) {
		t.Helper()
		f.set("database", "password", password)
		f.Eventually("the server takes the new password", func(context.Context) error {
			if !hasPassword(user, password) {
				return fmt.Errorf("%s has another", user)
			}
			return nil
		})
		f.refused(heatv1.ReasonSchemaSyncing)
	}

	f.Create(f.heat)
	f.refused(heatv1.ReasonSchemaSyncing)
	assert.True(t, hasPassword(own, heat.Password))
	rotate(own, "second")

	t.Log("A user that somebody else made keeps its password")
	f.sql(fmt.Sprintf("GRANT ALL ON `%s`.* TO '%s'@'%%' IDENTIFIED BY 'theirs'", f.site.Name, shared))
	defer func() {
		_, err := openstack.SQL(t.Context(), f.Lab, "DROP USER '"+shared+"'@'%'")
		assert.NoError(t, err)
	}()
	f.set("database", "username", shared)
	assert.Contains(t, f.refused(heatv1.ReasonDatabaseUnavailable), heatv1.DatabaseUserAnnotation+"="+shared)
	require.True(t, hasPassword(shared, "theirs"))

	t.Log("So does our own, once it serves another database")
	f.set("database", "username", own)
	f.refused(heatv1.ReasonSchemaSyncing)
	f.sql("GRANT SELECT ON mysql.help_topic TO '" + own + "'@'%'")
	f.set("database", "password", "third")
	assert.Contains(t, f.refused(heatv1.ReasonDatabaseUnavailable), "serves other databases")
	require.True(t, hasPassword(own, "second"))

	t.Log("The annotation overrides both, for the user that it names")
	f.Update(f.heat, func() { metav1.SetMetaDataAnnotation(&f.heat.ObjectMeta, heatv1.DatabaseUserAnnotation, own) })
	rotate(own, "fourth")
	f.set("database", "username", shared)
	f.refused(heatv1.ReasonDatabaseUnavailable)
	require.True(t, hasPassword(shared, "theirs"))
	f.Update(f.heat, func() { f.heat.Annotations[heatv1.DatabaseUserAnnotation] = shared })
	rotate(shared, "fifth")
}
