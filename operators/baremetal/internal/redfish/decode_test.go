package redfish

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

func TestDecodeKeepsWhatItCan(t *testing.T) {
	s, err := decode[system]([]byte(`{
		"Model": 3500, "SerialNumber": "S1` + "\x00\xff" + `", "UUID": {"a": 1}, "Status": "fine", "PowerState": "on",
		"ProcessorSummary": {"Count": "2", "Model": null}, "MemorySummary": {"TotalSystemMemoryGiB": 0.5},
		"Links": {"ManagedBy": {"href": "/m"}}, "Storage": "/s", "Boot": [], "Actions": 0
	}`))
	require.NoError(t, err)
	assert.Equal(t, []string{"3500", "S1", ""}, []string{s.Model.clean(), s.SerialNumber.clean(), s.UUID.clean()})
	assert.Equal(t, []number{2, 0.5}, []number{s.ProcessorSummary.Count, s.MemorySummary.TotalSystemMemoryGiB})
	assert.Equal(t, []link{"/m", "/s"}, append([]link(s.Links.ManagedBy), s.Storage))
	assert.Equal(t, bmv1.PowerStateOn, s.power())
	assert.Equal(t, bmv1.HealthUnknown, s.Status.health())
}

// everything answers each request with the same body, without a network.
type everything []byte

func (body everything) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host != "bmc.invalid" {
		panic("a request left for " + req.URL.Host)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

// FuzzReplies feeds one body to every decoder, along every path that it links to.
func FuzzReplies(f *testing.F) {
	f.Add([]byte(`null`))
	f.Add([]byte(`{"RedfishVersion": "1", "Systems": "/s", "Members": [{"@odata.id": "/a"}, null, {"Severity": "Critical", "Created": "2026-01-01T00:00:00Z"}],
		"Members@odata.nextLink": "/n", "Members@odata.count": 9, "Storage": "/d", "Drives": ["/d"], "CapacityBytes": 1e9, "Processors": "/p", "Memory": "/m",
		"EthernetInterfaces": "/e", "MACAddress": "52:54:00:00:00:01", "LogServices": "/l", "Entries": "/l", "Links": {"ManagedBy": ["/m"]},
		"VirtualMedia": "/v", "MediaTypes": ["CD"], "Inserted": true, "Boot": {"BootSourceOverrideTarget": "Cd"}, "@odata.etag": "W/\"1\"",
		"Actions": {"#ComputerSystem.Reset": {"target": "/r", "@Redfish.ActionInfo": "/i"}}, "error": {"@Message.ExtendedInfo": {"Message": "x"}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		c := newClient(t, Config{Origin: "http://bmc.invalid"})
		c.transport = everything(body)
		ctx, boot := t.Context(), bmc.Boot{Device: bmv1.BootCD, Image: iso}
		assert.LessOrEqual(t, len(c.describe(reply{body: body})), 256)
		paths, _ := c.Discover(ctx)
		for _, path := range paths {
			assert.LessOrEqual(t, len(path), maxPathBytes)
		}
		_, _ = c.Read(ctx, host)
		_, _, _ = c.SetPower(ctx, host, bmc.Shutdown), c.SetBoot(ctx, host, boot), c.ClearBoot(ctx, host, boot)

		inventory, _ := c.Inventory(ctx, host)
		_, err := json.Marshal(inventory)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, inventory.Hardware.MemoryMiB, int64(0))
		assert.LessOrEqual(t, len(inventory.Events), bmc.MaxEvents)
	})
}
