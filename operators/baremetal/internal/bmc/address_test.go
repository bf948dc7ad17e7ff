package bmc

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseRedfishAddress(t *testing.T) {
	const system = "/redfish/v1/Systems/System.Embedded.1"
	for text, want := range map[string]RedfishAddress{
		"bmc.example.com":                              {Origin: "https://bmc.example.com"},
		"HTTPS://BMC.example.com:443/":                 {Origin: "https://bmc.example.com"},
		"192.0.2.1:8443":                               {Origin: "https://192.0.2.1:8443"},
		"http://192.0.2.1:80/redfish/v1/":              {Origin: "http://192.0.2.1"},
		"192.0.2.1/redfish/v1/Systems":                 {Origin: "https://192.0.2.1"},
		"2001:DB8::443":                                {Origin: "https://[2001:db8::443]"},
		"[2001:db8::1]":                                {Origin: "https://[2001:db8::1]"},
		"https://[2001:db8::1]:8443/#/login":           {Origin: "https://[2001:db8::1]:8443"},
		"fe80::1%eth0":                                 {Origin: "https://[fe80::1%25eth0]"},
		"redfish:bmc":                                  {Origin: "https://bmc"},
		"redfish+http://bmc:8000" + system + "/":       {Origin: "http://bmc:8000", System: system},
		"redfish-virtualmedia://bmc" + system:          {Origin: "https://bmc", System: system},
		"redfish-uefihttp+https://bmc" + system:        {Origin: "https://bmc", System: system},
		"idrac-redfish://bmc" + system:                 {Origin: "https://bmc", System: system},
		"idrac-virtualmedia://bmc" + system:            {Origin: "https://bmc", System: system},
		"ilo5-virtualmedia://bmc/redfish/v1/systems/1": {Origin: "https://bmc", System: "/redfish/v1/Systems/1"},
	} {
		got, err := ParseRedfishAddress(" " + text + "\n")
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, complaint := range map[string]string{
		"":                               "not a host name",
		"ipmi://bmc":                     "scheme",
		"bmc:70000":                      "port",
		"two words":                      "not a host name",
		"bmc/redfish/v1/Managers/1":      "not a system's",
		"bmc/redfish/v1/Systems/..":      "not a system's",
		"https://root:calvin@bmc":        "credentials",
		"https://bmc" + system + "/Bios": "not a system's",
	} {
		_, err := ParseRedfishAddress(text)
		require.ErrorContains(t, err, complaint, text)
		assert.NotContains(t, err.Error(), "calvin")
	}
}

func TestParseIPMIAddress(t *testing.T) {
	for text, want := range map[string]string{
		"bmc": "bmc:623", "bmc:6230": "bmc:6230", "[fe80::1]:623": "[fe80::1]:623", "2001:db8::1": "[2001:db8::1]:623",
		"ipmi://bmc:6230/": "bmc:6230", "ipmi:bmc": "bmc:623", "libvirt://192.0.2.1:6233": "192.0.2.1:6233",
	} {
		got, err := ParseIPMIAddress(" "+text+"\n", 0)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.String(), text)
	}

	got, err := ParseIPMIAddress("ipmi://bmc?privilegelevel=operator", 624)
	require.NoError(t, err)
	assert.Equal(t, IPMIAddress{Host: "bmc", Port: 624, Privilege: "OPERATOR"}, got)

	for text, complaint := range map[string]string{"bmc:623": "remove one", "https://bmc": "scheme", "bmc/x": "no path", "bmc?privilegelevel=root": "privilegelevel"} {
		_, err := ParseIPMIAddress(text, 624)
		assert.ErrorContains(t, err, complaint, text)
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"bmc", "[::1]:8443", "fe80::1%25eth0", "redfish+http://bmc/redfish/v1/Systems/1", "ipmi://bmc:623?privilegelevel=USER"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := ParseRedfishAddress(text); err == nil {
			u, err := url.Parse(address.Origin + address.System)
			require.NoError(t, err)
			assert.Nil(t, u.User)
			again, err := ParseRedfishAddress(address.Origin + address.System)
			require.NoError(t, err)
			assert.Equal(t, address, again)
		}
		if address, err := ParseIPMIAddress(text, 0); err == nil {
			assert.NotEmpty(t, address.Host)
			assert.True(t, address.Port > 0 && address.Port < 1<<16)
		}
	})
}
