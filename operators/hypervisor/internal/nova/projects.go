package nova

import (
	"context"

	"github.com/rackyard/rackyard/internal/plaintext"
)

// ProjectNames maps the ID of each project that the user may list to its name.
func (c *Client) ProjectNames(ctx context.Context) (map[string]string, error) {
	projects, err := get[[]struct{ ID, Name string }](ctx, c.identity, "listing projects", "projects", "projects")
	names := make(map[string]string, len(projects))
	for _, project := range projects {
		names[project.ID] = plaintext.Line(project.Name)
	}
	return names, err
}
