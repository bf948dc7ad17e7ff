package controller

import (
	"cmp"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
	"github.com/rackyard/rackyard/operators/baremetal/internal/ipmi"
	"github.com/rackyard/rackyard/operators/baremetal/internal/monitor"
	"github.com/rackyard/rackyard/operators/baremetal/internal/redfish"
	"github.com/rackyard/rackyard/pkg/outcome"
)

type redfishProtocol struct{}

func (redfishProtocol) kind() bmv1.EndpointKind { return bmv1.EndpointRedfish }

func (redfishProtocol) status(e *bmv1.RedfishEndpoint) *bmv1.EndpointStatus { return &e.Status }

func (redfishProtocol) secrets(e *bmv1.RedfishEndpoint) (credentials *meta.LocalObjectReference, ca *meta.SecretKeyReference) {
	if e.Spec.AuthenticationMode != bmv1.AuthenticationNone {
		credentials = e.Spec.CredentialsRef
	}
	if e.Spec.TLS != nil {
		ca = e.Spec.TLS.CABundleRef
	}
	return credentials, ca
}

func (redfishProtocol) target(e *bmv1.RedfishEndpoint, credentials bmc.Credentials, ca string) (monitor.Target, error) {
	address, err := bmc.ParseRedfishAddress(e.Spec.EndpointURL)
	if err != nil {
		return monitor.Target{}, outcome.Stall(bmv1.ReasonAddressInvalid, "spec.endpointURL: %w", err)
	}
	trust := cmp.Or(e.Spec.TLS, &bmv1.TLS{})
	return monitor.Target{System: address.System, Connection: monitor.Connection{Redfish: redfish.Config{
		Origin: address.Origin, Credentials: credentials, Mode: e.Spec.AuthenticationMode,
		Trust: redfish.Trust{CA: ca, Pin: trust.PinnedSHA256, Insecure: trust.InsecureSkipVerify},
	}}}, nil
}

type ipmiProtocol struct{}

func (ipmiProtocol) kind() bmv1.EndpointKind { return bmv1.EndpointIPMI }

func (ipmiProtocol) status(e *bmv1.IPMIEndpoint) *bmv1.EndpointStatus { return &e.Status }

func (ipmiProtocol) secrets(e *bmv1.IPMIEndpoint) (*meta.LocalObjectReference, *meta.SecretKeyReference) {
	return &e.Spec.CredentialsRef, nil
}

func (ipmiProtocol) target(e *bmv1.IPMIEndpoint, credentials bmc.Credentials, _ string) (monitor.Target, error) {
	address, err := bmc.ParseIPMIAddress(e.Spec.Host, int(e.Spec.Port))
	if err != nil {
		return monitor.Target{}, outcome.Stall(bmv1.ReasonAddressInvalid, "spec.host: %w", err)
	}
	return monitor.Target{Connection: monitor.Connection{IPMI: ipmi.Config{
		Address: address, Credentials: credentials, CipherSuite: e.Spec.CipherSuite,
		BootMAC: bmc.ParseMAC(string(e.Spec.BootMACAddress)), LegacyBoot: e.Spec.BootMode == bmv1.BootModeLegacy,
	}}}, nil
}
