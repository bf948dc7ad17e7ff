// Package standalone runs an operator as a person would by hand: its binary,
// a KUBECONFIG, and nothing else of the lab.
package standalone

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/internal/toolchain"
)

// Start builds and starts an operator, and kills it when the test ends.
// RACKYARD_PPROF gives it an address for the profiler.
func Start(tb testing.TB, kubeconfig, operator string, args ...string) *os.Process {
	tb.Helper()
	root, err := toolchain.Root()
	require.NoError(tb, err)
	dir, name := tb.TempDir(), operator+"-operator"
	build := exec.CommandContext(tb.Context(), "go", "build", "-ldflags", "-s -w", "-o", dir, "./operators/"+operator+"/cmd/"+name)
	build.Dir = root
	out, err := build.CombinedOutput()
	require.NoError(tb, err, "%s", out)

	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(tb, err)
	if address := os.Getenv("RACKYARD_PPROF"); address != "" {
		args = append(args, "--pprof-bind-address", address)
	}
	cmd := exec.CommandContext(tb.Context(), filepath.Join(dir, name), args...)
	cmd.Env, cmd.Stderr = []string{"KUBECONFIG=" + kubeconfig}, log
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Wait() // The end of the test's context has killed it.
		_ = log.Close()
		if text, _ := os.ReadFile(log.Name()); tb.Failed() {
			tb.Logf("end of %s's log:\n%s", name, text[max(0, len(text)-4096):])
		}
	})
	return cmd.Process
}
