package novasim

import (
	"net/http"
	"slices"
	"strconv"
)

const migrationFilters = "source_compute host status migration_type instance_uuid changes-since project_id user_id"

type migrationView struct {
	ID            int       `json:"id"`
	UUID          string    `json:"uuid"`
	Instance      string    `json:"instance_uuid,omitempty"`
	Server        string    `json:"server_uuid,omitempty"`
	Type          string    `json:"migration_type,omitempty"`
	Status        string    `json:"status"`
	SourceCompute string    `json:"source_compute"`
	SourceNode    string    `json:"source_node"`
	DestCompute   *string   `json:"dest_compute"`
	DestNode      *string   `json:"dest_node"`
	UserID        string    `json:"user_id"`
	ProjectID     string    `json:"project_id"`
	CreatedAt     timestamp `json:"created_at"`
	UpdatedAt     timestamp `json:"updated_at"`
}

func (m *migration) view() migrationView {
	view := migrationView{
		ID: m.id, UUID: m.uuid, Instance: m.server.id, Type: m.kind, Status: m.status,
		SourceCompute: m.source.name, SourceNode: m.source.node, UserID: m.action.by.id, ProjectID: m.action.by.projectID,
		CreatedAt: timestamp(m.created), UpdatedAt: timestamp(m.updated),
	}
	if m.dest != nil {
		view.DestCompute, view.DestNode = &m.dest.name, &m.dest.node
	}
	return view
}

func (c *Cloud) listMigrations(r *call) reply {
	since, ok := r.since()
	if !ok {
		return badRequest("Invalid input for query parameters changes-since.")
	}
	marker := r.param("marker")
	migrations := filter(c.migrations, func(m *migration) bool {
		return m.uuid == marker || m.server.exists() && !m.updated.Before(since) &&
			r.matches("status", m.status) && r.matches("migration_type", m.kind) && r.matches("instance_uuid", m.server.id) &&
			r.matches("source_compute", m.source.name) &&
			(r.matches("host", m.source.name) || m.dest != nil && r.matches("host", m.dest.name)) &&
			r.matches("user_id", m.action.by.id) && r.matches("project_id", m.action.by.projectID)
	})
	slices.Reverse(migrations)
	return page(r, c.opts.PageSize, "migrations", migrations, func(m *migration) string { return m.uuid }, (*migration).view)
}

func (c *Cloud) listServerMigrations(_ *call, s *server) reply {
	views := []migrationView{}
	if m := s.move; m != nil && m.kind == kindLive && m.dest != nil {
		view := m.view()
		view.Server, view.Instance, view.Type = s.id, "", ""
		views = append(views, view)
	}
	return wrapped("migrations", views)
}

// changeLive changes a live migration that is in one of some statuses. It takes the integer ID, not the UUID.
func (c *Cloud) changeLive(r *call, s *server, statuses []string, change func(*migration)) reply {
	id, err := strconv.Atoi(r.PathValue("item"))
	if err != nil || id < 1 || id > len(c.migrations) || c.migrations[id-1].server != s {
		return notFound("Migration %s not found for instance %s", r.PathValue("item"), s.id)
	}
	m := c.migrations[id-1]
	switch {
	case s.taskState != taskMigrating:
		return wrongState(s, "abort live migration")
	case m.kind != kindLive || !slices.Contains(statuses, m.status):
		return badRequest("Migration %d state of instance %s is %s.", m.id, s.id, m.status)
	case c.reachable(m.source):
		change(m)
	}
	return empty(http.StatusAccepted)
}

func (c *Cloud) abortMigration(r *call, s *server) reply {
	return c.changeLive(r, s, []string{"queued", "running"}, func(m *migration) { c.fail(m, "cancelled", "") })
}

func (c *Cloud) forceComplete(r *call, s *server) reply {
	return c.changeLive(r, s, []string{"running"}, c.completeLive)
}
