package labtest

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/component/sshd"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Hosts starts count sshd hosts, which go when the test ends. Call it before New.
func Hosts(tb testing.TB, count int) *sshd.Group {
	tb.Helper()
	l := Lab(tb)
	if l.Profile != lab.Full {
		tb.Skip("sshd hosts are only in the full lab")
	}
	prefix, names := UniqueName(tb), make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", prefix, i)
	}
	group, err := sshd.Start(tb.Context(), l, names...)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, group.Remove(context.WithoutCancel(tb.Context()))) })
	return group
}
