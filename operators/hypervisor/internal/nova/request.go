package nova

import (
	"context"
	"encoding/json"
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
	if err := decodeBounded(raw, &value); err != nil {
		return value, failure(op, ErrUnavailable, "the answer's %q is malformed: %s", key, oneLine(err.Error()))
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
