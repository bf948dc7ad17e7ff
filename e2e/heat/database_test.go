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
	"github.com/rackyard/rackyard/e2e/internal/kube"
)

// This test needs no pods, so its image does not exist, and a Heat that is past the database waits for its schema.
func TestHeatSetsThePasswordOfItsOwnDatabaseUserOnly(t *testing.T) {
	f := newFixture(t)
	f.heat.Spec.ContainerImage = "localhost/absent:1"
	own, shared := f.site.Name, f.site.Name+"-2"
	hasPassword := func(user, password string) bool {
		return f.sql(fmt.Sprintf("SELECT authentication_string = PASSWORD(X'%x') FROM mysql.user WHERE user = '%s'", password, user)) == "1\n"
	}
	login := func(user, password string) {
		t.Helper()
		secret := kube.Secret("database", nil)
		f.Update(secret, func() { secret.Data["username"], secret.Data["password"] = []byte(user), []byte(password) })
	}
	rotate := func(user, password string) {
		t.Helper()
		login(user, password)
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
		_, err := openstack.SQL(t.Context(), f.Lab, fmt.Sprintf("DROP USER IF EXISTS '%[1]s'@'%%', '%[1]s'@'10.%%'", shared))
		assert.NoError(t, err)
	}()
	login(shared, "mistyped")
	assert.Contains(t, f.refused(heatv1.ReasonDatabaseUnavailable), heatv1.DatabaseUserAnnotation+"="+shared)
	require.True(t, hasPassword(shared, "theirs"))

	t.Log("The annotation hands it over")
	f.Update(f.heat, func() {
		metav1.SetMetaDataAnnotation(&f.heat.ObjectMeta, heatv1.DatabaseUserAnnotation, shared+"@"+openstack.DatabaseAddress(f.Lab))
	})
	rotate(shared, "third")

	t.Log("No user's password is set once it serves another database")
	for _, c := range []struct{ user, password string }{{shared, "third"}, {own, "second"}} {
		login(c.user, c.password)
		f.refused(heatv1.ReasonSchemaSyncing)
		f.sql("GRANT SELECT ON mysql.help_topic TO '" + c.user + "'@'%'")
		login(c.user, "mistyped")
		assert.Contains(t, f.refused(heatv1.ReasonDatabaseUnavailable), "serves other databases")
		require.True(t, hasPassword(c.user, c.password))
	}

	t.Log("A name that is taken for the operator's network gets no second account")
	login(own, "second")
	f.refused(heatv1.ReasonSchemaSyncing)
	f.sql(fmt.Sprintf("RENAME USER '%[1]s'@'%%' TO '%[1]s'@'10.%%'", shared))
	login(shared, "mistyped")
	assert.Contains(t, f.refused(heatv1.ReasonDatabaseUnavailable), "another account matches")
	login(own, "second")
	f.refused(heatv1.ReasonSchemaSyncing)
	assert.Equal(t, "10.%\n", f.sql("SELECT host FROM mysql.user WHERE user = '"+shared+"'"))
}
