package nova

import "context"

// CallCompute lets the contract suite do what only tenants do, such as suspending a server.
func (c *Client) CallCompute(ctx context.Context, method, path string, body, result any) error {
	return c.compute.call(ctx, method+" "+path, method, path, body, result)
}

// CallPlacement lets the contract suite clean up.
func (c *Client) CallPlacement(ctx context.Context, method, path string) error {
	return c.placement.call(ctx, method+" "+path, method, path, nil, nil)
}
