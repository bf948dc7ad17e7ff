package redfish

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
	"github.com/rackyard/rackyard/pkg/outbound"
)

var (
	sessionLimit = regexp.MustCompile(`(?i)RAC0218|SessionLimitExceeded|CreateLimitReached|max(imum)?\b.*\bsessions`)
	lockedOut    = regexp.MustCompile(`(?i)\b(locked|lockout|blocked)\b|AccountLocked|LoginAttemptDelayed`)
	busy         = regexp.MustCompile(`SYS518|InvalidOperationForSystemState|ResourceInUse|ResourceNotReady|ServiceTemporarilyUnavailable`)

	// errAbsent is a resource to which there is no link, or whose body is null.
	errAbsent = errors.New("there is no such resource")
)

// statusError keeps the HTTP status for the callers that adapt to it.
type statusError struct {
	status int
	said   string
}

func (e *statusError) Error() string { return e.said }

func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return 0
}

func isAbsent(err error) bool {
	return errors.Is(err, errAbsent) || statusOf(err) == http.StatusNotFound
}

func isBusy(status int, said string) bool {
	return status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests || status == http.StatusConflict || busy.MatchString(said)
}

func (c *Client) explainReply(req request, r reply) error {
	cause := &statusError{status: r.status, said: c.describe(r)}
	what := req.method + " " + c.config.Origin + bmc.Clean(req.path)
	switch {
	case isBusy(r.status, cause.said):
		return bmc.Refused(bmv1.ReasonBMCBusy, "the BMC is too busy for %s (%w)", what, cause)
	case r.status == http.StatusForbidden:
		return bmc.Refused(meta.ReasonPermissionDenied, "the BMC forbids %s (%w): check the account's role and the BMC's licence", what, cause)
	case r.status < http.StatusInternalServerError:
		return bmc.Refused(bmv1.ReasonBMCError, "the BMC refused %s (%w)", what, cause)
	default:
		return bmc.Failed(bmv1.ReasonBMCError, "the BMC failed at %s (%w): see its own log", what, cause)
	}
}

// describe quotes an error reply. Some BMCs echo what they were sent.
func (c *Client) describe(r reply) string {
	body, _ := decode[errorReply](r.body) // Anything else just has no details.
	parts := []string{fmt.Sprintf("HTTP %d", r.status)}
	for _, info := range append(body.Error.Info, body.Info...) {
		parts = append(parts, string(info.MessageID), string(info.Message))
	}
	if len(parts) == 1 {
		parts = append(parts, string(body.Error.Code), string(body.Error.Message))
	}
	return bmc.Clean(strings.Join(strings.Fields(c.redact(strings.Join(parts, " "))), " "))
}

func (c *Client) redact(said string) string {
	for _, secret := range []string{c.config.Credentials.Password, c.token} {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "***")
		}
	}
	return said
}

func (c *Client) explainTransport(err error) error {
	origin := c.config.Origin
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return explainCertificate(origin, untrusted)
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	netErr, isNet := errors.AsType[*net.OpError](err)
	switch {
	case notTLS:
		return bmc.Refused(bmv1.ReasonNotABMC, "%s does not speak TLS: check the port, or write http:// in the address", origin)
	case strings.Contains(err.Error(), "malformed HTTP"):
		return bmc.Refused(bmv1.ReasonNotABMC, "%s does not speak HTTP: check the address", origin)
	case errors.Is(err, outbound.ErrRedirected) && c.root == nil:
		return bmc.Refused(bmv1.ReasonNotABMC, "%s is no Redfish service (%s): give the BMC's own address", origin, bmc.Clean(c.redact(err.Error())))
	case errors.Is(err, outbound.ErrRedirected), errors.Is(err, outbound.ErrBodyTooLarge):
		return bmc.Failed(bmv1.ReasonBMCError, "%s: %s", origin, bmc.Clean(c.redact(err.Error())))
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err):
		return bmc.Failed(meta.ReasonUnreachable, "%s did not answer in time: check the address, the network and the BMC", origin)
	case isNet && netErr.Op == "dial":
		return bmc.Refused(meta.ReasonUnreachable, "cannot connect to %s (%s): check the address, the network and the BMC", origin, bmc.RootCause(err))
	case isNet && netErr.Op == "remote error":
		return bmc.Refused(meta.ReasonUnreachable, "%s refused the handshake (%s): it must offer TLS 1.2 or later", origin, bmc.RootCause(err))
	default:
		return bmc.Failed(meta.ReasonUnreachable, "%s dropped the connection: check the network and the BMC", origin)
	}
}
