//go:build e2e

// Package lab_test checks the parts of the lab on which the other suites rely.
package lab_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rackyard/rackyard/e2e/internal/labtest"
)

func TestLabIssuesCertificatesFromACA(t *testing.T) {
	e := labtest.New(t)
	e.Apply(`
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: ca}
spec: {isCA: true, commonName: ca, secretName: ca, issuerRef: {name: self}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: ca}
spec: {ca: {secretName: ca}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: leaf}
spec: {dnsNames: [leaf.example.test], secretName: leaf, issuerRef: {name: ca}}
`)
	e.Kubectl("wait", "--for=condition=Ready", "--timeout=5m", "certificate/leaf")

	ca, leaf := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "ca"}}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "leaf"}}
	e.Get(ca)
	e.Get(leaf)
	require.NotEmpty(t, ca.Data[corev1.TLSCertKey])
	assert.Equal(t, ca.Data[corev1.TLSCertKey], leaf.Data["ca.crt"])
}
