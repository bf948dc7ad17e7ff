// Package maas is a thin client for the parts of the MAAS 2.0 API that the provider uses.
package maas

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rackyard/rackyard/pkg/outbound"
)

const (
	defaultTimeout = time.Minute
	connectTimeout = 10 * time.Second
	// MAAS does not page, and describes a server with many disks and VLANs in over 100 KiB.
	maxReplyBytes = 128 << 20
	maxIdleConns  = 16
)

// Client calls one MAAS as one user. It never repeats a call: its callers know which are safe to.
type Client struct {
	base      *url.URL
	key       apiKey
	transport *outbound.Transport

	mu         sync.Mutex
	quietUntil time.Time
	quietCause *Error
}

// New checks the configuration. It makes no call.
func New(config Config) (*Client, error) {
	base, endpointErr := parseEndpoint(config.Endpoint)
	key, keyErr := parseKey(config.APIKey)
	trust, trustErr := tlsConfig(config.CA)
	if err := cmp.Or(endpointErr, keyErr, trustErr); err != nil {
		return nil, err
	}
	return &Client{base: base, key: key, transport: &outbound.Transport{
		Backend:      "maas",
		Origin:       base,
		Timeout:      cmp.Or(config.Timeout, defaultTimeout),
		MaxBodyBytes: maxReplyBytes,
		Base: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     trust,
			TLSHandshakeTimeout: connectTimeout,
			MaxIdleConnsPerHost: maxIdleConns,
			IdleConnTimeout:     time.Minute,
		},
	}}, nil
}

// Endpoint returns MAAS's URL, for messages.
func (c *Client) Endpoint() string { return strings.TrimSuffix(c.base.String(), "/api/2.0/") }

// request is one call. Its path is relative, and gets the trailing slash that MAAS requires.
type request struct {
	method string
	path   string
	query  url.Values
	form   url.Values
}

func get(path string, query url.Values) request {
	return request{method: http.MethodGet, path: path, query: query}
}

func operation(path, op string, form url.Values) request {
	return request{method: http.MethodPost, path: path, query: url.Values{"op": {op}}, form: form}
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var result T
	body, err := c.send(ctx, r)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(body, &result); err != nil || string(body) == "null" {
		return result, &Error{Kind: ErrNotMAAS, Detail: fmt.Sprintf("the reply to %s %s/ is not what MAAS sends", r.method, r.path)}
	}
	return result, nil
}

func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	if err := c.checkQuiet(); err != nil {
		return nil, err
	}
	body, failure := c.exchange(ctx, r)
	if failure == nil {
		return body, nil
	}
	if ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), failure)
	}
	c.keepQuiet(failure)
	return nil, failure
}

func (c *Client) exchange(ctx context.Context, r request) ([]byte, *Error) {
	target := *c.base
	target.Path += r.path + "/"
	target.RawQuery = r.query.Encode()

	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, r.method, target.String(), strings.NewReader(r.form.Encode()))
	if err != nil {
		return nil, &Error{Kind: ErrRejected, Detail: err.Error()}
	}
	req.Header.Set("Authorization", c.key.authorization(time.Now()))
	req.Header.Set("Accept", "application/json")
	if r.form != nil {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}

	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, c.transportError(err, sent.Load())
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, c.transportError(err, true)
	}
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNoContent {
		return nil, c.replyError(resp, string(body))
	}
	return body, nil
}

// keepQuiet holds back every caller, since Retry-After speaks for the whole of MAAS.
func (c *Client) keepQuiet(cause *Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if until := time.Now().Add(cause.RetryAfter); cause.RetryAfter > 0 && until.After(c.quietUntil) {
		c.quietUntil, c.quietCause = until, cause
	}
}

func (c *Client) checkQuiet() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if left := time.Until(c.quietUntil); left > 0 {
		return &Error{Kind: c.quietCause.Kind, Detail: c.quietCause.Detail, RetryAfter: left}
	}
	return nil
}
