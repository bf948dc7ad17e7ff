package nova

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
)

// CallCompute lets the contract suite do what only tenants do, such as suspending a server.
func (c *Client) CallCompute(ctx context.Context, method, path string, body, result any) error {
	return c.compute.call(ctx, method+" "+path, method, path, body, result)
}

// CallPlacement lets the contract suite clean up.
func (c *Client) CallPlacement(ctx context.Context, method, path string) error {
	return c.placement.call(ctx, method+" "+path, method, path, nil, nil)
}

// UpdateByName has these services updated as they are while a cell is down, until all are listed again.
func (c *Client) UpdateByName(services ...Service) { c.useNames(services) }

// LimitPages asks Nova for small pages, so that a few servers are enough to need several.
func (c *Client) LimitPages(size int) {
	c.compute.HTTPClient.Transport = smallPages{c.compute.HTTPClient.Transport, size}
}

var paged = regexp.MustCompile(`/(detail|os-migrations|os-server-groups|os-instance-actions)$`)

type smallPages struct {
	next http.RoundTripper
	size int
}

func (s smallPages) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet && paged.MatchString(request.URL.Path) {
		request = request.Clone(request.Context())
		parameters := request.URL.Query()
		parameters.Set("limit", strconv.Itoa(s.size))
		request.URL.RawQuery = parameters.Encode()
	}
	return s.next.RoundTrip(request)
}
