// Command lab starts, stops and enters Rackyard's lab, and tells the demo in it. See docs/lab.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rackyard/rackyard/e2e/internal/component/node"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// errReported ends the program with a failure that a child process has already explained.
var errReported = errors.New("failed")

func main() {
	log.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err == nil:
	case interrupted:
		os.Exit(130)
	case err == errReported: //nolint:errorlint // Joined with others, it must not silence them.
		os.Exit(1)
	default:
		fmt.Fprintln(os.Stderr, "\nError:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "lab",
		Short:         "Run Rackyard's lab. Its state is in .lab, or in $" + lab.DirVariable,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(upCommand(), demoCommand(), downCommand(), execCommand(), psCommand(), computeCommand())
	root.AddCommand(
		processCommand("start", "Start stopped processes again", (*lab.Lab).Start),
		processCommand("stop", "Stop processes", (*lab.Lab).Stop),
		processCommand("restart", "Stop processes and start them again", (*lab.Lab).Restart),
	)

	// The lab runs these itself.
	root.AddCommand(
		&cobra.Command{Use: lab.SuperviseCommand, Hidden: true, RunE: func(*cobra.Command, []string) error { return lab.Supervise() }},
		&cobra.Command{Use: startCommand, Hidden: true, RunE: withLab(startComponents)},
		&cobra.Command{Use: tellCommand, Hidden: true, RunE: withLab(tell)},
		&cobra.Command{Use: node.DNSCommand, Hidden: true, RunE: withLab(func(ctx context.Context, l *lab.Lab, _ []string) error {
			return node.ServeDNS(ctx, l)
		})},
	)
	return root
}

// withLab opens the lab for a command.
func withLab(run func(ctx context.Context, l *lab.Lab, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		l, err := lab.Open()
		if err != nil {
			return err
		}
		return run(cmd.Context(), l, args)
	}
}
