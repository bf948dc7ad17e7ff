package standalone

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// MemoryMiB reads one figure of a process from Linux's /proc, such as VmRSS, or VmHWM for its peak.
func MemoryMiB(tb testing.TB, process *os.Process, field string) float64 {
	tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
	require.NoError(tb, err)
	match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	require.NotNil(tb, match, "the operator has exited")
	kiB, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(tb, err)
	return kiB / 1024
}
