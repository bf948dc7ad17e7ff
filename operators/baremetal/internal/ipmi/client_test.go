package ipmi

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	ipmibmc "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/transport/udp"
	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// testBMC is go-ipmi's own server, which unlike ipmi_sim has cipher suite 17.
type testBMC struct {
	address bmc.IPMIAddress

	mu sync.Mutex
	// refusals are the completion codes for the next chassis controls.
	refusals []types.CompletionCode
	writes   [][]byte
}

func startBMC(t *testing.T, suites ...types.CipherSuiteID) *testBMC {
	guid := [16]byte{1, 2, 3, 4}
	state := ipmibmc.New(ipmibmc.DeviceInfo{IPMIVersion: 0x20}, guid, mock.New(), ipmibmc.WithCipherSuites(suites))
	user, err := state.Users.Add(2, "admin")
	require.NoError(t, err)
	user.SetPassword([]byte("secret"))
	user.Enabled = true
	user.ChannelAccess[1] = ipmibmc.UserChannelAccess{MaxPrivilege: ipmibmc.PrivilegeLevelAdministrator, Enabled: true}

	conn, err := udp.Listen("127.0.0.1:0")
	require.NoError(t, err)
	b := &testBMC{}
	b.address, err = bmc.ParseIPMIAddress(conn.LocalAddr().String(), 0)
	require.NoError(t, err)

	registry := handlers.NewRegistry()
	registry.Use(b.intercept)
	handlers.RegisterAllHandlers(registry)
	registry.RegisterFunc(types.CommandGetSystemGUID, func(context.Context, *handlers.HandlerContext, []byte) ([]byte, types.CompletionCode, error) {
		return guid[:], 0, nil
	})
	s := server.NewServer(state, conn, server.WithHandlerRegistry(registry))
	go func() { _ = s.Serve(context.Background()) }()
	t.Cleanup(func() { _ = s.Close() })
	return b
}

func (b *testBMC) intercept(next handlers.Handler) handlers.Handler {
	return handlers.HandlerFunc(func(ctx context.Context, call *handlers.HandlerContext, data []byte) ([]byte, types.CompletionCode, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if call.Command == types.CommandSetSystemBootOptions {
			b.writes = append(b.writes, slices.Clone(data))
		}
		if call.Command == types.CommandChassisControl && len(b.refusals) > 0 {
			code := b.refusals[0]
			b.refusals = b.refusals[1:]
			return nil, code, nil
		}
		return next.Handle(ctx, call, data)
	})
}

func (b *testBMC) client(t *testing.T, password string, suite int32) *Client {
	config := Config{Address: b.address, Credentials: bmc.Credentials{Username: "admin", Password: password}, CipherSuite: suite}
	c := New(config, bmc.NewBudget(time.Hour, bmc.Spent{}))
	t.Cleanup(func() { c.Close(context.Background()) })
	return c
}

func TestCipherSuitesFallBackAndAreRemembered(t *testing.T) {
	for _, suite := range []types.CipherSuiteID{types.CipherSuiteID17, types.CipherSuiteID3} {
		c := startBMC(t, suite).client(t, "secret", 0)
		require.NoError(t, c.SetPower(t.Context(), "", bmc.PowerOn))
		system, err := c.Read(t.Context(), "")
		require.NoError(t, err)
		assert.Equal(t, bmv1.PowerStateOn, system.Power)
		assert.Equal(t, "04030201-0000-0000-0000-000000000000", system.Fingerprint.UUID)
		assert.Equal(t, suite, c.suites[0])
	}
}

func TestOnlyAllowedCipherSuitesAreUsed(t *testing.T) {
	for _, c := range []*Client{startBMC(t, types.CipherSuiteID3).client(t, "secret", 17), startBMC(t, types.CipherSuiteID1).client(t, "secret", 0)} {
		_, err := c.Read(t.Context(), "")
		assert.Equal(t, bmv1.ReasonUnsupported, bmc.Reason(err), err)
	}
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	c := startBMC(t, types.CipherSuiteID17, types.CipherSuiteID3).client(t, "typo", 0)
	for range 3 {
		_, err := c.Read(t.Context(), "")
		assert.Equal(t, meta.ReasonCredentialsRejected, bmc.Reason(err), err)
	}
	assert.EqualValues(t, 1, c.budget.Spent().Rejections)
}

func TestABusyBMCAsksForARetry(t *testing.T) {
	b := startBMC(t, types.CipherSuiteID17)
	b.mu.Lock()
	b.refusals = []types.CompletionCode{codeBusy, codeInitializing, codeTimeout}
	b.mu.Unlock()
	c := b.client(t, "secret", 0)
	for range 3 {
		assert.Equal(t, bmv1.ReasonBMCBusy, bmc.Reason(c.SetPower(t.Context(), "", bmc.PowerOn)))
	}
	assert.NoError(t, c.SetPower(t.Context(), "", bmc.PowerOn))
}

func TestTheBootDeviceIsKeptFromExpiring(t *testing.T) {
	b := startBMC(t, types.CipherSuiteID17)
	c := b.client(t, "secret", 0)
	require.NoError(t, c.SetBoot(t.Context(), "", bmc.Boot{Device: bmv1.BootPXE}))
	assert.Equal(t, bmv1.ReasonUnsupported, bmc.Reason(c.SetBoot(t.Context(), "", bmc.Boot{Device: bmv1.BootCD, Image: "http://192.0.2.1/a.iso"})))

	b.mu.Lock()
	defer b.mu.Unlock()
	assert.Equal(t, [][]byte{{3, 0x08}, {5, 0xa0, 0x04, 0, 0, 0}}, b.writes, "no time-out, then PXE once under UEFI")
}

func TestInventoryDoesWithoutAFRUOrALog(t *testing.T) {
	c := startBMC(t, types.CipherSuiteID17).client(t, "secret", 0)
	inventory, err := c.Inventory(t.Context(), "")
	require.NoError(t, err)
	assert.False(t, inventory.Incomplete)
	assert.NotEmpty(t, inventory.Hardware.UUID)
}

func TestNothingListening(t *testing.T) {
	conn, err := udp.Listen("127.0.0.1:0")
	require.NoError(t, err)
	address, err := bmc.ParseIPMIAddress(conn.LocalAddr().String(), 0)
	require.NoError(t, errors.Join(err, conn.Close()))

	_, err = (&testBMC{address: address}).client(t, "secret", 0).Read(t.Context(), "")
	assert.Equal(t, meta.ReasonUnreachable, bmc.Reason(err), err)
}
