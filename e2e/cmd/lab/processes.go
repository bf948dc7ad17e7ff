package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

var errDown = errors.New("the lab is not running; start it with `make lab-up`")

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec COMMAND [ARGUMENT...]",
		Short: "Run a command where it reaches the lab's addresses, with its kubeconfig and programs",
		Args:  cobra.MinimumNArgs(1),
		RunE: withLab(func(ctx context.Context, l *lab.Lab, args []string) error {
			if !l.Running(ctx) {
				return errDown
			}
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			command := l.Enter(dir, args...)
			cmd := l.Command(ctx, command[0], command[1:]...)
			if cmd.Err != nil {
				return cmd.Err
			}
			return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
		}),
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func psCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ps",
		Short: "List the lab's processes",
		Args:  cobra.NoArgs,
		RunE: withLab(func(ctx context.Context, l *lab.Lab, _ []string) error {
			processes, err := l.Processes(ctx, "")
			if err != nil {
				return errDown
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "NAME\tSTATE\tFOR")
			for _, p := range processes {
				state := "running"
				if !p.Running {
					state = p.Exit
				}
				fmt.Fprintf(table, "%s\t%s\t%s\n", p.Name, state, lab.Since(p.Since))
			}
			return table.Flush()
		}),
	}
}

func processCommand(name, short string, act func(*lab.Lab, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " PROCESS...",
		Short: short,
		Args:  cobra.MinimumNArgs(1),
		RunE: withLab(func(ctx context.Context, l *lab.Lab, processes []string) error {
			for _, process := range processes {
				if err := act(l, ctx, process); err != nil {
					return err
				}
			}
			return nil
		}),
	}
}
