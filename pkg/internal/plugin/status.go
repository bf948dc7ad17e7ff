package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
)

// screenful is how many objects status lists without --full.
const screenful = 12

type fleetReport struct {
	// Objects are those that are not Ready, the most urgent first.
	Objects []objectReport `json:"objects"`
	// Warnings say what a Fleet cannot do, such as for want of a role.
	Warnings []objectReport `json:"warnings"`
	// OutOfService are the hosts that take no new servers.
	OutOfService []objectReport `json:"outOfService"`
	Kinds        []kindReport   `json:"kinds"`
	// Unreadable are the kinds that the user may not list.
	Unreadable []string `json:"unreadable,omitempty"`
}

type objectReport struct {
	Namespace string `json:"namespace"`
	Object    string `json:"object"`

	verdict
}

type kindReport struct {
	Kind   string         `json:"kind"`
	Counts map[health]int `json:"counts"`
}

func (a *app) statusCommand() *cobra.Command {
	var allNamespaces, full bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the fleet on one screen, problems first",
		Args:  cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			if allNamespaces {
				a.namespace = ""
			}
			report, err := a.survey(ctx)
			if err != nil {
				return err
			}
			if err := show(a, report, func() { a.printStatus(report, full) }); err != nil {
				return err
			}
			return report.err()
		}),
	}
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().BoolVar(&full, "full", false, "list every problem, not only one screenful")
	return cmd
}

func (a *app) survey(ctx context.Context) (fleetReport, error) {
	report := fleetReport{Objects: []objectReport{}, Warnings: []objectReport{}, OutOfService: []objectReport{}, Kinds: []kindReport{}}
	installed := false
	for _, op := range operators {
		for _, gvk := range a.kindsOf(op) {
			objects, err := a.listKind(ctx, gvk, a.namespace)
			switch {
			case apimeta.IsNoMatchError(err):
				continue
			case apierrors.IsForbidden(err):
				report.Unreadable = append(report.Unreadable, gvk.Kind)
			case err != nil:
				return report, err
			case len(objects) > 0:
				report.add(a, gvk.Kind, objects)
			}
			installed = true
		}
	}
	if !installed {
		return report, fail(exitProblem, "Rackyard is not installed in this cluster: see 'kubectl rackyard check'")
	}
	slices.SortStableFunc(report.Objects, func(x, y objectReport) int {
		return slices.Index(byUrgency, x.Health) - slices.Index(byUrgency, y.Health)
	})
	return report, nil
}

func (r *fleetReport) add(a *app, kind string, objects []driver.Object) {
	counts := map[health]int{}
	for _, obj := range objects {
		entry := objectReport{obj.GetNamespace(), a.ref(obj), assess(obj)}
		counts[entry.Health]++
		if entry.Health != ready {
			r.Objects = append(r.Objects, entry)
		}
		if v, ok := warning(obj); ok {
			r.Warnings = append(r.Warnings, objectReport{entry.Namespace, entry.Object, v})
		}
		if hv, ok := obj.(*hypervisorv1.Hypervisor); ok && hv.Status.Enabled != nil && !*hv.Status.Enabled {
			entry.verdict = verdict{Health: paused, Message: oneLine(cmp.Or(hv.Status.DisabledReason, "Disabled without a reason"))}
			r.OutOfService = append(r.OutOfService, entry)
		}
	}
	r.Kinds = append(r.Kinds, kindReport{kind, counts})
}

func (r *fleetReport) err() error {
	problems := 0
	for _, entry := range r.Objects {
		if entry.Health.needsAttention() {
			problems++
		}
	}
	switch {
	case problems > 0:
		return fail(exitProblem, "%s stalled or waiting", count(problems, "object"))
	case len(r.Unreadable) > 0:
		return fail(exitError, "this is not the whole fleet: you may not list %v", r.Unreadable)
	default:
		return nil
	}
}

func (a *app) printStatus(r fleetReport, full bool) {
	if len(r.Kinds) == 0 && len(r.Unreadable) == 0 {
		fmt.Fprintf(a.Out, "No Rackyard objects in %s. Try -A, or 'kubectl rackyard connect'.\n", cmp.Or(a.namespace, "any namespace"))
		return
	}
	if len(r.Objects) == 0 && len(r.Unreadable) == 0 {
		fmt.Fprintf(a.Out, "%s Everything is Ready\n\n", ready.mark(a.Out))
	}
	a.printObjects("Not Ready", r.Objects, full)
	a.printObjects("Warnings", r.Warnings, full)
	a.printObjects("Hosts out of service", r.OutOfService, full)

	rows := [][]string{{"KIND", "STALLED", "WAITING", "PAUSED", "WORKING", "READY"}}
	for _, kind := range r.Kinds {
		row := []string{kind.Kind}
		for _, h := range byUrgency {
			if n := kind.Counts[h]; n > 0 {
				row = append(row, strconv.Itoa(n))
			} else {
				row = append(row, "-")
			}
		}
		rows = append(rows, row)
	}
	table(a.Out, rows)
}

func (a *app) printObjects(title string, entries []objectReport, full bool) {
	if len(entries) == 0 {
		return
	}
	shown := entries
	if !full {
		shown = entries[:min(len(entries), screenful)]
	}
	fmt.Fprintln(a.Out, paint(a.Out, bold, title))
	var rows [][]string
	for _, entry := range shown {
		row := []string{"  " + entry.Object, entry.Health.mark(a.Out) + " " + entry.Message}
		if a.namespace == "" {
			row = append([]string{"  " + entry.Namespace, entry.Object}, row[1])
		}
		rows = append(rows, row)
	}
	table(a.Out, rows)
	if hidden := len(entries) - len(shown); hidden > 0 {
		fmt.Fprintf(a.Out, "  and %d more (--full)\n", hidden)
	}
	fmt.Fprintln(a.Out)
}
