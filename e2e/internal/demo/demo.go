// Package demo tells Rackyard's story in the lab. Each step makes objects as a user would, and
// then checks the result in the outside system.
package demo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Step is one chapter of the story. It stands alone, in its own namespace.
type Step struct {
	// Name selects it: `lab demo NAME`. Its namespace is demo-NAME.
	Name string
	// Title says in a line what it shows.
	Title string
	// Only, if set, keeps it out of the other profile.
	Only lab.Profile
	// APIs are the AddToScheme functions of the kinds that it uses.
	APIs []kube.AddToScheme
	// Run finds its namespace empty, but the outside systems as its last run left them.
	// It leaves its objects for the user to explore.
	Run func(context.Context, *Story) error
}

func (s Step) namespace() string { return "demo-" + s.Name }

func (s Step) fits(profile lab.Profile) bool { return s.Only == "" || s.Only == profile }

// Select returns the named steps of a profile, or all of them if there are no names.
func Select(all []Step, profile lab.Profile, names []string) ([]Step, error) {
	var known []string
	var selected []Step
	for _, step := range all {
		if !step.fits(profile) {
			continue
		}
		known = append(known, step.Name)
		if len(names) == 0 || slices.Contains(names, step.Name) {
			selected = append(selected, step)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the %s demo has no step %q; it has %s", profile, name, strings.Join(known, ", "))
		}
	}
	return selected, nil
}

// Tell runs the named steps, or all, and ends with a tour of what they made.
func Tell(ctx context.Context, l *lab.Lab, all []Step, names []string) error {
	steps, err := Select(all, l.Profile, names)
	if err != nil {
		return err
	}
	if err := forget(ctx, l, steps); err != nil {
		return err
	}
	for i, step := range steps {
		began := time.Now()
		fmt.Printf("\n[%d/%d] %s\n", i+1, len(steps), step.Title)
		if err := run(ctx, l, step); err != nil {
			return fmt.Errorf("step %s: %w\nIts objects are in the namespace %s, and the logs in %s", step.Name, err, step.namespace(), l.Path("logs"))
		}
		fmt.Printf("  done in %s\n", lab.Since(began))
	}
	return tour(ctx, l, all, steps)
}

// forget deletes what an earlier telling made.
func forget(ctx context.Context, l *lab.Lab, steps []Step) error {
	cluster, err := kube.NewClient(l.Kubeconfig())
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, step := range steps {
		group.Go(func() error { return kube.DeleteNamespace(ctx, cluster, step.namespace()) })
	}
	return group.Wait()
}

func run(ctx context.Context, l *lab.Lab, step Step) error {
	cluster, err := kube.NewClient(l.Kubeconfig(), step.APIs...)
	if err != nil {
		return err
	}
	if err := kube.CreateNamespace(ctx, cluster, step.namespace()); err != nil {
		return err
	}
	story := &Story{Lab: l, Namespace: step.namespace(), Client: client.NewNamespacedClient(cluster, step.namespace())}
	return step.Run(ctx, story)
}

func tour(ctx context.Context, l *lab.Lab, all, told []Step) error {
	fmt.Println("\nThe objects that the demo made")
	for _, step := range told {
		story := &Story{Lab: l, Namespace: step.namespace()}
		if err := story.Show(ctx, "kubectl", "get", "rackyard", "--namespace", step.namespace()); err != nil {
			return err
		}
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
		fmt.Println("\nThat was on simulators. As root on Debian or Ubuntu, `make demo LAB=full` tells it on a real OpenStack, and adds:")
		for _, step := range all {
			if !step.fits(l.Profile) {
				fmt.Println("  -", step.Title)
			}
		}
	}
	return nil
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
