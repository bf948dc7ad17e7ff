package maas

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rackyard/rackyard/pkg/outbound"
)

const (
	maxDetail     = 400
	maxRetryAfter = 10 * time.Minute
)

// The kinds of Error, for errors.Is.
var (
	ErrUnreachable  = errors.New("no answer")
	ErrUntrusted    = errors.New("untrusted certificate")
	ErrNotMAAS      = errors.New("not the MAAS API")
	ErrUnauthorized = errors.New("key refused")
	ErrForbidden    = errors.New("forbidden")
	ErrNotFound     = errors.New("not found")
	ErrConflict     = errors.New("conflict")
	ErrRejected     = errors.New("rejected")
	ErrUnavailable  = errors.New("busy or failing")
)

// Error is a failed call.
type Error struct {
	Kind error
	// Detail is what MAAS or the network said, without the key.
	Detail string
	// Fields names the parameters that MAAS rejected.
	Fields []string
	// RetryAfter is how long the client holds back its calls.
	RetryAfter time.Duration
	// Pending is true if MAAS may still be working on the request.
	Pending bool
}

func (e *Error) Error() string { return e.Detail }

// Unwrap returns the kind.
func (e *Error) Unwrap() error { return e.Kind }

// Rejects reports whether err is MAAS rejecting one of the parameters.
func Rejects(err error, parameters ...string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && slices.ContainsFunc(parameters, func(p string) bool { return slices.Contains(failure.Fields, p) })
}

// Pending reports whether MAAS may still carry out the request that failed with err.
func Pending(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Pending
}

func (c *Client) transportError(err error, sent bool) *Error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return &Error{Kind: ErrUntrusted, Detail: err.Error()}
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain || errors.Is(err, outbound.ErrRedirected) {
		return &Error{Kind: ErrNotMAAS, Detail: err.Error()}
	}
	failure := &Error{Kind: ErrUnreachable, Detail: err.Error(), Pending: sent && errors.Is(err, context.Canceled)}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		failure.Detail = network.Err.Error() // The local port would make each message differ.
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		// Without a pause, one silent MAAS would hold every worker, and so stop the others' clusters.
		failure.Pending, failure.RetryAfter = sent, c.transport.Timeout/2
	}
	return failure
}

func (c *Client) replyError(resp *http.Response, body string) *Error {
	text, fields := explain(body)
	if text = c.key.redact(text); len(text) > maxDetail {
		text = strings.ToValidUTF8(text[:maxDetail], "") + "..."
	}
	failure := &Error{Kind: kindOf(resp, body), Detail: "HTTP " + strconv.Itoa(resp.StatusCode), Fields: fields}
	if text != "" {
		failure.Detail += ": " + text
	}
	if errors.Is(failure, ErrUnavailable) {
		failure.RetryAfter = retryAfter(resp.Header.Get("Retry-After"))
		failure.Pending = resp.StatusCode == http.StatusGatewayTimeout
	}
	return failure
}

func kindOf(resp *http.Response, body string) error {
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized:
		return ErrUnauthorized
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		status == http.StatusConflict && resp.Header.Get("Retry-After") != "": // A database conflict.
		return ErrUnavailable
	case status == http.StatusConflict:
		return ErrConflict
	case status == http.StatusBadRequest:
		return ErrRejected
	case isPage(body):
		return ErrNotMAAS
	case status == http.StatusForbidden:
		return ErrForbidden
	case status == http.StatusNotFound && isMissingObject(body):
		return ErrNotFound
	default:
		return ErrNotMAAS
	}
}

// isMissingObject tells MAAS's word that an object is gone from the 404 of an unknown path or of
// a proxy, which must never pass for it.
func isMissingObject(body string) bool {
	body = strings.TrimSpace(body)
	return body == "Not Found" || strings.Contains(body, "matches the given query")
}

func isPage(body string) bool { return strings.HasPrefix(strings.TrimSpace(body), "<") }

// explain reads MAAS's three forms of error: messages by field, a list of messages, and text.
func explain(body string) (text string, fields []string) {
	var byField map[string][]string
	var messages []string
	switch {
	case json.Unmarshal([]byte(body), &byField) == nil:
		fields = slices.Sorted(maps.Keys(byField))
		for _, field := range fields {
			messages = append(messages, fmt.Sprintf("%s: %s", field, strings.Join(byField[field], " ")))
		}
	case json.Unmarshal([]byte(body), &messages) == nil, isPage(body):
	default:
		messages = []string{body}
	}
	return strings.Join(strings.Fields(strings.Join(messages, " ")), " "), fields
}

func retryAfter(header string) time.Duration {
	var delay time.Duration
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		delay = time.Until(date)
	}
	return min(max(delay, 0), maxRetryAfter)
}
