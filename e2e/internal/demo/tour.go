package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// namesShown is how many objects of one kind the tour names.
const namesShown = 3

func tour(ctx context.Context, l *lab.Lab, all, told []Step) error {
	fmt.Println("\nThe objects that the demo made")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, namespace := range namespaces(told) {
		listing, err := l.Exec(ctx, "kubectl", "get", "rackyard", "--namespace="+namespace, "--no-headers", "--output=custom-columns=:.kind,:.metadata.name")
		if err != nil {
			return err
		}
		summarize(table, namespace, listing)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Printf(`
The lab is still running. To explore it:
  . %s
  kubectl get rackyard --all-namespaces
  kubectl rackyard status --all-namespaces
To stop it:
  make lab-down
`, Relative(l.Path("env")))

	if l.Profile == lab.Light {
		fmt.Println("\nThat was on simulators. As root on Debian or Ubuntu, `make demo LAB=full` tells it on a real OpenStack with real guests, and adds:")
		for _, step := range all {
			if !step.fits(l.Profile) {
				fmt.Println("  -", step.Title)
			}
		}
	}
	return nil
}

// summarize writes a row for each kind in a listing of kinds and names.
func summarize(table io.Writer, namespace, listing string) {
	var kinds []string
	names := map[string][]string{}
	for line := range strings.Lines(listing) {
		kind, name, _ := strings.Cut(line, " ")
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		if names[kind] == nil {
			kinds = append(kinds, kind)
		}
		names[kind] = append(names[kind], name)
	}
	for _, kind := range kinds {
		list := strings.Join(names[kind], ", ")
		if count := len(names[kind]); count > namesShown || (count > 1 && len(list) > 70) {
			list = fmt.Sprintf("%s and %d more", names[kind][0], count-1)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", namespace, kind, list)
		namespace = ""
	}
}

// Relative shortens a path below the working directory.
func Relative(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}
