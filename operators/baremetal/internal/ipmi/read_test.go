package ipmi

import (
	"slices"
	"testing"

	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
	"github.com/rackyard/rackyard/operators/baremetal/internal/ipmisim"
)

func simulate(t *testing.T, config ipmisim.Config) (testBMC, *Client) {
	config.Suites = []types.CipherSuiteID{types.CipherSuiteID17}
	b := testBMC{ipmisim.Start(t, config)}
	return b, b.client(t, ipmisim.Password, 0)
}

func TestOnlyAFRUThatMayAnswerLaterIsAskedAgain(t *testing.T) {
	for code, later := range map[types.CompletionCode]string{ipmisim.FRUBusy: "SN-1", codeTimeout: "SN-1", types.CodeRequestedDataNotPresent: "", codeInvalidCommand: ""} {
		b, c := simulate(t, ipmisim.Config{NoGUID: true, FRU: ipmisim.ProductFRU("SN-1")})
		for _, step := range []struct {
			refusal types.CompletionCode
			serial  string
		}{{code, ""}, {0, later}, {code, later}} {
			b.RefuseFRU(step.refusal)
			system, err := c.Read(t.Context(), "")
			require.NoError(t, err)
			assert.Equal(t, bmc.Fingerprint{Serial: step.serial}, system.Fingerprint, code)
		}
	}
}

func TestAMalformedFRUCostsOnlyItsOwnFields(t *testing.T) {
	const versionAt, areaLengthAt, firstFieldAt = 0, 9, 11
	for at, value := range map[int]byte{versionAt: 9, areaLengthAt: 0xff, firstFieldAt: 0xff} {
		fru := ipmisim.ProductFRU("SN-1")
		fru[at] = value
		_, c := simulate(t, ipmisim.Config{FRU: fru})
		inventory, err := c.Inventory(t.Context(), "")
		require.NoError(t, err, at)
		assert.NotEmpty(t, inventory.Hardware.UUID, at)
	}
}

func TestTheEventLogYieldsWhatCanBeRead(t *testing.T) {
	const typeAt, directionAt = 2, 12
	overheated := []byte{1, 0, 0x02, 0, 0, 0, 0x60, 0x20, 0, 0x04, 0x01, 0x30, 0x01, 0x09, 0xff, 0xff}
	cooled, oem := slices.Clone(overheated), slices.Clone(overheated)
	cooled[directionAt], oem[typeAt] = 0x81, 0xe0

	for name, test := range map[string]struct {
		log        []ipmisim.LogRecord
		incomplete bool
	}{
		"among others":    {log: []ipmisim.LogRecord{{Next: 1, Data: oem}, {Next: 2, Data: overheated[:5]}, {Next: 3, Data: cooled}, {Next: lastRecord, Data: overheated}}},
		"a dangling link": {log: []ipmisim.LogRecord{{Next: 7, Data: overheated}}},
		"a circle":        {log: []ipmisim.LogRecord{{Next: 1, Data: overheated}, {Next: 1, Data: cooled}}},
		"a busy BMC":      {log: []ipmisim.LogRecord{{Next: 1, Data: overheated}, {Refusal: codeBusy}}, incomplete: true},
	} {
		_, c := simulate(t, ipmisim.Config{Log: test.log})
		inventory, err := c.Inventory(t.Context(), "")
		require.NoError(t, err, name)
		assert.Equal(t, test.incomplete, inventory.Incomplete, name)
		require.Len(t, inventory.Events, 1, name)
		assert.Contains(t, inventory.Events[0].Message, "Temperature sensor 0x30", name)
	}
}
