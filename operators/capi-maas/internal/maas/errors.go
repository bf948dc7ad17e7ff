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
	maxErrorBytes = 64 << 10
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
	// OfServer is true if a deployment or release failed in a way that one server can cause.
	OfServer bool

	silence bool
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

// OfServer reports whether the cause of err may lie with the one server that the request was for.
func OfServer(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.OfServer
}

func (c *Client) readError(r request, err error) *Error {
	if broken, ok := errors.AsType[brokenReply](err); ok && !errors.Is(err, outbound.ErrBodyTooLarge) {
		return c.transportError(r, broken.error, true)
	} else if ok {
		err = errTooLarge
	} else if !errors.Is(err, errTooLarge) {
		err = errMalformed
	}
	return &Error{Kind: ErrNotMAAS, Detail: fmt.Sprintf("the reply to %s %s/ %v", r.method, r.path, err)}
}

func (c *Client) transportError(r request, err error, sent bool) *Error {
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
		failure.Pending, failure.OfServer = sent, sent && r.powers
		if failure.silence = !sent || (!r.slow && !r.powers); failure.silence {
			failure.RetryAfter = c.transport.Timeout / 2
		}
	}
	failure.Detail = clip(failure.Detail, maxDetail) // It may quote a malformed reply.
	return failure
}

func (c *Client) replyError(r request, resp *http.Response, body string) *Error {
	text, fields := explain(body)
	if text = c.key.redact(text); len(text) > maxDetail {
		text = clip(text, maxDetail) + "..."
	}
	failure := &Error{Kind: kindOf(resp, body), Detail: "HTTP " + strconv.Itoa(resp.StatusCode), Fields: fields}
	if text != "" {
		failure.Detail += ": " + text
	}
	failure.Pending, failure.OfServer = resp.StatusCode == http.StatusGatewayTimeout, r.powers && concernsOneServer(resp, body)
	if errors.Is(failure, ErrUnavailable) && !failure.OfServer {
		failure.RetryAfter = retryAfter(resp.Header.Get("Retry-After"))
	}
	return failure
}

// concernsOneServer tells what MAAS says of a server's image, subnet, BMC or rack from what it, or
// a proxy, says of itself.
func concernsOneServer(resp *http.Response, body string) bool {
	switch status := resp.StatusCode; {
	case resp.Header.Get("Retry-After") != "":
		return status == http.StatusServiceUnavailable && strings.Contains(body, "rack controller")
	case status == http.StatusBadRequest, status == http.StatusInternalServerError, status == http.StatusServiceUnavailable:
		return !isPage(body)
	default:
		return status == http.StatusGatewayTimeout
	}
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
