// Package redfish is the operator's Redfish client.
//
// It takes the protocol's vocabulary from gofish, but sends and decodes by
// itself: gofish's client binds one context for life, loses a whole resource to
// one mistyped field, and panics on a null member.
package redfish

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
	"github.com/rackyard/rackyard/pkg/outbound"
)

const (
	// Some BMCs take over 20 s to answer a read.
	defaultTimeout = time.Minute
	connectTimeout = 20 * time.Second
	// A connection lasts for a burst of requests. Thousands of idle ones would
	// take more memory than everything else together.
	idleTimeout  = time.Second
	maxBodyBytes = 4 << 20
)

// Config says how to reach a BMC. It is comparable.
type Config struct {
	// Origin is the scheme, host and port.
	Origin      string
	Credentials bmc.Credentials
	Mode        bmv1.AuthenticationMode
	Trust       Trust
	// Timeout limits each request. It defaults to a minute.
	Timeout time.Duration
}

// Client implements bmc.Client.
type Client struct {
	config      Config
	origin      *url.URL
	connections *http.Transport
	transport   http.RoundTripper
	budget      *bmc.Budget
	session     atomic.Pointer[string]

	turn  bmc.Turn // Guards the fields below.
	root  *serviceRoot
	token string
	basic bool
	// proven means that the BMC has accepted this way of logging in.
	proven bool
	closed bool
}

// New returns a client without contacting the BMC. At its first login it
// closes leftSession, the session of an earlier run.
func New(config Config, budget *bmc.Budget, leftSession string) (*Client, error) {
	origin, err := url.Parse(config.Origin)
	if err != nil {
		return nil, bmc.Refused(bmv1.ReasonAddressInvalid, "%w", err)
	}
	tlsConfig, err := config.Trust.tlsConfig()
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, origin: origin, budget: budget, turn: bmc.NewTurn(), basic: config.Mode == bmv1.AuthenticationBasic}
	c.session.Store(&leftSession)
	c.connections = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     idleTimeout,
		// Some BMCs give a compressed reply an ETag that they then refuse.
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
	}
	c.transport = &outbound.Transport{
		Backend: "redfish", Base: c.connections, Origin: origin, FollowRedirects: true,
		Timeout: cmp.Or(config.Timeout, defaultTimeout), MaxBodyBytes: maxBodyBytes,
	}
	return c, nil
}

type request struct {
	method, path string
	body         []byte
	ifMatch      string
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) ok() bool { return r.status/100 == 2 }

// get reads one resource, and its ETag.
func get[T any](ctx context.Context, c *Client, path link) (resource T, etag string, err error) {
	if path == "" {
		return resource, "", errAbsent
	}
	r, err := c.call(ctx, request{method: http.MethodGet, path: string(path)})
	if err != nil {
		return resource, "", err
	}
	if resource, err = decode[T](r.body); err != nil {
		return resource, "", bmc.Failed(bmv1.ReasonBMCError, "reading %s: %w", bmc.Clean(string(path)), err)
	}
	return resource, r.header.Get("ETag"), nil
}

// post carries no ETag, which some BMCs refuse on an action.
func post[T any](ctx context.Context, c *Client, target link, payload T) error {
	body, err := json.Marshal(payload)
	if err == nil {
		_, err = c.call(ctx, request{method: http.MethodPost, path: string(target), body: body})
	}
	return err
}

// patch offers the resource's fresh ETag as given, then as a strong one, then
// not at all: each is the only form that some BMC accepts.
func patch[T any](ctx context.Context, c *Client, path link, payload T) error {
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	resource, etag, err := get[entity](ctx, c, path)
	if err != nil {
		return err
	}
	for _, ifMatch := range etagForms(cmp.Or(etag, string(resource.ETag))) {
		_, err = c.call(ctx, request{method: http.MethodPatch, path: string(path), body: body, ifMatch: ifMatch})
		if statusOf(err) != http.StatusPreconditionFailed {
			break
		}
	}
	return err
}

func etagForms(etag string) []string {
	strong, weak := strings.CutPrefix(etag, "W/")
	switch {
	case strings.Trim(strong, `"`) == "":
		return []string{""}
	case weak:
		return []string{etag, strong, ""}
	default:
		return []string{etag, ""}
	}
}

// call makes one authenticated request. Any status but 2xx is an error.
func (c *Client) call(ctx context.Context, req request) (reply, error) {
	if err := c.turn.Take(ctx); err != nil {
		return reply{}, err
	}
	defer c.turn.Release()

	r, err := c.sendAuthenticated(ctx, req)
	if err == nil && !r.ok() {
		err = c.explainReply(req, r)
	}
	return r, err
}

func (c *Client) send(ctx context.Context, req request, authenticate bool) (reply, error) {
	target, err := c.resolve(req.path)
	if err != nil {
		return reply{}, err
	}
	httpReq, err := http.NewRequestWithContext(ctx, req.method, target, bytes.NewReader(req.body))
	if err != nil {
		return reply{}, bmc.Refused(bmv1.ReasonBMCError, "the BMC gave an unusable link: %w", err)
	}
	httpReq.Header.Set("Accept", "application/json")
	httpReq.Header.Set("Accept-Encoding", "identity")
	httpReq.Header.Set("OData-Version", "4.0")
	if req.body != nil {
		httpReq.Header.Set("Content-Type", "application/json")
	}
	if req.ifMatch != "" {
		httpReq.Header.Set("If-Match", req.ifMatch)
	}
	if authenticate {
		c.addCredentials(httpReq)
	}

	resp, err := c.transport.RoundTrip(httpReq)
	if err != nil {
		return reply{}, c.explainTransport(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply{}, c.explainTransport(fmt.Errorf("reading %s: %w", bmc.Clean(req.path), err))
	}
	return reply{status: resp.StatusCode, header: resp.Header, body: body}, nil
}

// resolve keeps only a link's path and query. BMCs behind a proxy or NAT link to
// their own idea of their address, and credentials must never go there.
func (c *Client) resolve(path string) (string, error) {
	ref, err := url.Parse(path)
	if err != nil || !strings.HasPrefix(ref.Path, "/") {
		return "", bmc.Refused(bmv1.ReasonBMCError, "the BMC gave the unusable link %q", bmc.Clean(path))
	}
	target := *c.origin
	target.Path, target.RawPath, target.RawQuery = ref.Path, ref.RawPath, ref.RawQuery
	return target.String(), nil
}
