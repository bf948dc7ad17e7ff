package redfish

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// Trust says which certificate to accept. Its zero value trusts the system's authorities.
type Trust struct {
	// CA holds PEM certificates.
	CA string
	// Pin is a SHA-256 fingerprint in hexadecimal.
	Pin      string
	Insecure bool
}

var errNotPinned = errors.New("it is not the pinned one")

func (t Trust) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: t.Insecure, CipherSuites: cipherSuites, CurvePreferences: curves}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, bmc.Refused(bmv1.ReasonTLSInvalid, "the Secret that spec.tls.caBundleRef names holds no PEM certificate: correct it")
		}
	}
	if t.Pin != "" {
		pin := strings.NewReplacer("sha256:", "", ":", "").Replace(strings.ToLower(strings.TrimSpace(t.Pin)))
		config.InsecureSkipVerify = true // The pin replaces the chain.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if fingerprint(state.PeerCertificates) != pin {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errNotPinned}
			}
			return nil
		}
	}
	return config, nil
}

// curves leaves out the post-quantum key share, which would be computed at every poll and which BMCs don't use.
var curves = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}

// cipherSuites adds RSA key exchange to Go's defaults: older BMCs offer nothing else.
var cipherSuites = func() []uint16 {
	var ids []uint16
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return append(ids, tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384)
}()

func fingerprint(chain []*x509.Certificate) string {
	if len(chain) == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%x", sha256.Sum256(chain[0].Raw))
}

func explainCertificate(origin string, err *tls.CertificateVerificationError) error {
	why := err.Err.Error()
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err.Err); ok && invalid.Reason == x509.Expired {
		why = "it has expired or is not yet valid" // Go's wording has the time of day.
	}
	return bmc.Refused(meta.ReasonCertificateUntrusted,
		"the certificate of %s is not trusted (%s): set spec.tls.caBundleRef or, having checked it on the BMC, set spec.tls.pinnedSHA256 to %s",
		origin, bmc.Clean(why), fingerprint(err.UnverifiedCertificates))
}
