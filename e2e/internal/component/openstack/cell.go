package openstack

import (
	"context"
	"fmt"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

const deadCell = "dead"

// AddDeadCell gives Nova a second cell, with one host, whose database does not answer.
func (c *Cloud) AddDeadCell(ctx context.Context, host string) error {
	return c.changeCells(ctx, fmt.Sprintf(`
		INSERT INTO cell_mappings (uuid, name, transport_url, database_connection, disabled) VALUES (UUID(), '%s', '%s', '%s', 0);
		INSERT INTO host_mappings (cell_id, host) VALUES (LAST_INSERT_ID(), '%s')`,
		deadCell, TransportURL(c.lab), DatabaseURL(c.lab, "missing"), host))
}

// RemoveDeadCell undoes AddDeadCell.
func (c *Cloud) RemoveDeadCell(ctx context.Context) error {
	return c.changeCells(ctx, fmt.Sprintf(`
		DELETE FROM host_mappings WHERE cell_id IN (SELECT id FROM cell_mappings WHERE name = '%s');
		DELETE FROM cell_mappings WHERE name = '%[1]s'`, deadCell))
}

// changeCells restarts the API, which reads the list of cells only once.
func (c *Cloud) changeCells(ctx context.Context, statements string) error {
	if _, err := SQL(ctx, c.lab, "USE nova_api;"+statements); err != nil {
		return err
	}
	if err := c.lab.Restart(ctx, "nova-api"); err != nil {
		return err
	}
	return c.lab.Await(ctx, "nova-api", lab.Answering(endpoint(c.lab, novaPort)))
}
