// Command compat fails on a breaking change to a CRD, the exported Go API, a
// command or a flag, and otherwise records what was added.
//
// The files in compat/ list what has been released, one fact a line.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

func main() {
	err := errors.Join(
		check("compat/crds.txt", crdFacts, crdBreaks),
		check("compat/go.txt", goFacts, removals),
		check("compat/commands.txt", commandFacts, removals),
	)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(ledger string, facts func() ([]string, error), breaks func(released, current []string) []string) error {
	content, err := os.ReadFile(ledger)
	if err != nil {
		return err
	}
	current, err := facts()
	if err != nil {
		return err
	}
	slices.Sort(current)
	current = slices.Compact(current)

	released := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	slices.Sort(released)
	if broken := breaks(released, current); len(broken) > 0 {
		return fmt.Errorf("these changes break what %s promises:\n  %s", ledger, strings.Join(broken, "\n  "))
	}
	return os.WriteFile(ledger, []byte(strings.Join(current, "\n")+"\n"), 0o644)
}

// without returns the facts of a that the sorted b lacks.
func without(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(fact string) bool {
		_, found := slices.BinarySearch(b, fact)
		return found
	})
}

func removals(released, current []string) []string {
	breaks := without(released, current)
	for i, fact := range breaks {
		breaks[i] = "removed or changed: " + fact
	}
	return breaks
}
