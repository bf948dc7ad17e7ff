package nova

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

// service is one API of the catalog.
type service struct{ *gophercloud.ServiceClient }

func (s service) listed() bool { return s.Endpoint != "" }

// pinned returns the service at another microversion than the negotiated one.
func (s service) pinned(microversion string) service {
	client := *s.ServiceClient
	client.Microversion = microversion
	return service{&client}
}

var successCodes = []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}

// call sends body, if any, and decodes the answer into result, if any.
func (s service) call(ctx context.Context, op, method, path string, body, result any) error {
	if !s.listed() {
		return failure(op, ErrNoEndpoint, "the catalog has no %s endpoint", s.Type)
	}
	// An empty ID would turn a call on one resource into a call on the collection.
	if resource, _, _ := strings.Cut(path, "?"); strings.HasSuffix(resource, "/") || strings.Contains(resource, "//") {
		return failure(op, ErrRejected, "an ID is empty")
	}
	options := &gophercloud.RequestOpts{JSONBody: body, JSONResponse: result, OkCodes: successCodes}
	_, err := s.Request(ctx, method, s.Endpoint+path, options) //nolint:bodyclose // gophercloud closes it.
	return classify(op, err)
}

// at joins path segments, escaping each.
func at(segments ...string) string {
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
	}
	return strings.Join(segments, "/")
}

// query is a set of parameters, of which the empty ones are not sent.
type query map[string]string

func (q query) on(path string) string {
	values := url.Values{}
	for name, value := range q {
		if value != "" {
			values.Set(name, value)
		}
	}
	switch {
	case len(values) == 0:
		return path
	case strings.Contains(path, "?"):
		return path + "&" + values.Encode()
	default:
		return path + "?" + values.Encode()
	}
}

// envelope is the object in which OpenStack wraps every result.
type envelope map[string]json.RawMessage

// open decodes one key. A missing key is an error, lest a stray 200 pass for an empty listing.
func open[T any](op string, e envelope, key string) (T, error) {
	var value T
	raw, ok := e[key]
	if !ok || string(raw) == "null" {
		return value, failure(op, ErrUnavailable, "the answer has no %q", key)
	}
	if err := json.Unmarshal(raw, &value); err != nil {
		return value, failure(op, ErrUnavailable, "the answer's %q is malformed: %v", key, err)
	}
	return value, nil
}

// exchange makes a call and returns one key of the answer.
func exchange[T any](ctx context.Context, s service, op, method, path string, body any, key string) (T, error) {
	var answer envelope
	if err := s.call(ctx, op, method, path, body, &answer); err != nil {
		var none T
		return none, err
	}
	return open[T](op, answer, key)
}

func get[T any](ctx context.Context, s service, op, path, key string) (T, error) {
	return exchange[T](ctx, s, op, http.MethodGet, path, nil, key)
}

// list reads every page of a Nova or Neutron collection, converting each item as it goes.
// It takes only the marker from a next link, so the token never goes where a link points.
func list[Wire, T any](ctx context.Context, s service, op, path string, q query, key string, convert func(Wire) T) ([]T, error) {
	var all []T
	seen := map[string]bool{}
	for {
		var page envelope
		if err := s.call(ctx, op, http.MethodGet, q.on(path), nil, &page); err != nil {
			return nil, err
		}
		items, err := open[[]Wire](op, page, key)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			all = append(all, convert(item))
		}
		marker, err := nextMarker(page, key)
		switch {
		case err != nil:
			return nil, failure(op, ErrUnavailable, "%v", err)
		case marker == "":
			return all, nil
		case seen[marker]:
			return nil, failure(op, ErrUnavailable, "the pages repeat at marker %q", marker)
		}
		seen[marker], q["marker"] = true, marker
	}
}

func nextMarker(page envelope, key string) (string, error) {
	raw := page[key+"_links"]
	if raw == nil {
		raw = page["links"] // Instance actions.
	}
	if raw == nil {
		return "", nil
	}
	var links []struct{ Rel, Href string }
	if err := json.Unmarshal(raw, &links); err != nil {
		return "", fmt.Errorf("the paging links are malformed: %w", err)
	}
	for _, link := range links {
		if link.Rel != "next" {
			continue
		}
		next, err := url.Parse(link.Href)
		if err != nil || next.Query().Get("marker") == "" {
			return "", fmt.Errorf("the next page's link %q has no marker", link.Href)
		}
		return next.Query().Get("marker"), nil
	}
	return "", nil
}

// timestamp reads Nova's times, which are UTC with or without a zone, or null.
type timestamp struct{ time.Time }

func (t *timestamp) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil || text == "" {
		return err
	}
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		parsed, err = time.Parse("2006-01-02T15:04:05", text)
	}
	t.Time = parsed.UTC()
	return err
}

// since formats a changes-since parameter, which is empty for the zero time.
func since(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
