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
	"k8s.io/utils/ptr"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/pkg/driver"
)

// screenful is how many objects status lists without --full.
const screenful = 12

type fleetReport struct {
	// Objects has one entry for each live cause, the most urgent first.
	Objects []objectReport `json:"objects"`
	// Warnings say what a Fleet cannot do, such as for want of a role.
	Warnings []objectReport `json:"warnings"`
	// OutOfService are the hosts that take no new servers.
	OutOfService []objectReport `json:"outOfService"`
	Kinds        []kindReport   `json:"kinds"`
	Hosts        hostCounts     `json:"hosts"`
	// Unreadable are the kinds that the user may not list.
	Unreadable []string `json:"unreadable,omitempty"`
}

type objectReport struct {
	Namespace string `json:"namespace"`
	Object    string `json:"object"`

	verdict
	// NextSteps are commands to paste.
	NextSteps []string `json:"nextSteps,omitempty"`

	rank int
}

type hostCounts struct {
	Total        int `json:"total"`
	NotFenceable int `json:"notFenceable"`
	NotPatchable int `json:"notPatchable"`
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
	var all []driver.Object
	for _, op := range operators {
		for _, gvk := range a.kindsOf(op) {
			listed, err := a.listKind(ctx, gvk, a.namespace)
			switch {
			case apimeta.IsNoMatchError(err):
				continue
			case apierrors.IsForbidden(err):
				report.Unreadable = append(report.Unreadable, gvk.Kind)
			case err != nil:
				return report, err
			}
			installed, all = true, append(all, listed...)
		}
	}
	if !installed {
		return report, fail(exitProblem, "Rackyard is not installed in this cluster: see 'kubectl rackyard check'")
	}
	known := newObjects(all)
	for _, obj := range all {
		report.add(a, known, obj)
	}
	slices.SortStableFunc(report.Objects, func(x, y objectReport) int { return x.rank - y.rank })
	return report, nil
}

// add takes the objects of one kind in a row.
func (r *fleetReport) add(a *app, known objects, obj driver.Object) {
	entry := objectReport{Namespace: obj.GetNamespace(), Object: a.ref(obj), verdict: assess(obj)}
	switch echo := known.isEcho(obj); {
	case known.isOver(obj):
		entry.Health = ended
	case echo && entry.Message == notSeenYet:
		entry.Health = working
	case !echo && entry.Health != ready:
		listed := entry
		listed.rank = rank(obj, entry.Health)
		for _, s := range known.stepsFor(obj) {
			listed.NextSteps = append(listed.NextSteps, a.spell(s, obj.GetNamespace()))
		}
		if hv, ok := obj.(*hypervisorv1.Hypervisor); ok && needsFailover(hv) {
			listed.Message = "Down, with " + serversOn(hv) + ". " + listed.Message
		}
		r.Objects = append(r.Objects, listed)
	}
	if kind := keyOf(obj).kind; len(r.Kinds) == 0 || r.Kinds[len(r.Kinds)-1].Kind != kind {
		r.Kinds = append(r.Kinds, kindReport{kind, map[health]int{}})
	}
	r.Kinds[len(r.Kinds)-1].Counts[entry.Health]++

	if v, ok := warning(obj); ok {
		r.Warnings = append(r.Warnings, objectReport{Namespace: entry.Namespace, Object: entry.Object, verdict: v})
	}
	if hv, ok := obj.(*hypervisorv1.Hypervisor); ok {
		r.addHost(entry, hv)
	}
}

func (r *fleetReport) addHost(entry objectReport, hv *hypervisorv1.Hypervisor) {
	r.Hosts.Total++
	if !apimeta.IsStatusConditionTrue(hv.Status.Conditions, hypervisorv1.FenceableCondition) {
		r.Hosts.NotFenceable++
	}
	if !apimeta.IsStatusConditionTrue(hv.Status.Conditions, hypervisorv1.PatchableCondition) {
		r.Hosts.NotPatchable++
	}
	if !ptr.Deref(hv.Status.Enabled, true) {
		entry.verdict = verdict{Health: paused, Message: oneLine(cmp.Or(hv.Status.DisabledReason, "Disabled without a reason"))}
		r.OutOfService = append(r.OutOfService, entry)
	}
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

	rows := [][]string{{"KIND", "STALLED", "WAITING", "PAUSED", "WORKING", "ENDED", "READY"}}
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
	if h := r.Hosts; h.NotFenceable+h.NotPatchable > 0 {
		fmt.Fprintf(a.Out, "\nOf %s, %d cannot be fenced and %d cannot be patched: see kubectl get hypervisors\n", count(h.Total, "host"), h.NotFenceable, h.NotPatchable)
	}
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
		for _, next := range entry.NextSteps {
			rows = append(rows, append(make([]string, len(row)-1), "  "+next))
		}
	}
	table(a.Out, rows)
	if hidden := len(entries) - len(shown); hidden > 0 {
		fmt.Fprintf(a.Out, "  and %d more (--full)\n", hidden)
	}
	fmt.Fprintln(a.Out)
}
