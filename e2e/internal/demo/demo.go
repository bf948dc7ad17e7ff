// Package demo tells Rackyard's story in the lab. Each step makes objects as a user would, and
// then checks the result in the outside system.
package demo

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/e2e/internal/kube"
	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// Step is one chapter of the story. It can be told alone.
type Step struct {
	// Name selects it: `lab demo NAME`.
	Name string
	// Group, if set, makes steps share the namespace demo-GROUP. Otherwise each has demo-NAME.
	Group string
	// Title says in a line what it shows.
	Title string
	// Only, if set, keeps it out of the other profile.
	Only lab.Profile
	// APIs are the AddToScheme functions of the kinds that it uses.
	APIs []kube.AddToScheme
	// Run finds its namespace empty or as its group left it, and the outside systems as its last run left them.
	// It leaves its objects for the user to explore.
	Run func(context.Context, *Story) error

	overlaps bool
}

// Overlapping lets a step that mostly waits begin with the one before it. It is still narrated in its turn.
func (s Step) Overlapping() Step {
	s.overlaps = true
	return s
}

func (s Step) namespace() string { return "demo-" + cmp.Or(s.Group, s.Name) }

func namespaces(steps []Step) []string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i] = step.namespace()
	}
	return slices.Compact(names)
}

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
	if err := renew(ctx, l, namespaces(steps)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running := make([]*telling, len(steps))
	for i, step := range steps {
		for next := i; next < len(steps) && running[next] == nil && (next == i || steps[next].overlaps); next++ {
			running[next] = begin(ctx, l, steps[next])
		}
		fmt.Printf("\n[%d/%d] %s\n", i+1, len(steps), step.Title)
		running[i].narration.passOn(os.Stdout)
		if err := <-running[i].result; err != nil {
			return fmt.Errorf("step %s: %w\nIts objects are in the namespace %s, and the logs in %s", step.Name, err, step.namespace(), l.Path("logs"))
		}
	}
	return tour(ctx, l, all, steps)
}

// telling is a step that has begun.
type telling struct {
	narration heldWriter
	result    chan error
}

func begin(ctx context.Context, l *lab.Lab, step Step) *telling {
	t := &telling{result: make(chan error, 1)}
	go func() { t.result <- run(ctx, &Story{Lab: l, Namespace: step.namespace(), Out: &t.narration}, step) }()
	return t
}

// renew makes the namespaces, without what an earlier telling left in them.
func renew(ctx context.Context, l *lab.Lab, namespaces []string) error {
	cluster, err := kube.NewClient(l.Kubeconfig())
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, namespace := range namespaces {
		group.Go(func() error {
			if err := kube.DeleteNamespace(ctx, cluster, namespace); err != nil {
				return err
			}
			return kube.CreateNamespace(ctx, cluster, namespace)
		})
	}
	return group.Wait()
}

func run(ctx context.Context, story *Story, step Step) error {
	began := time.Now()
	cluster, err := kube.NewClient(story.Lab.Kubeconfig(), step.APIs...)
	if err != nil {
		return err
	}
	story.Client = client.NewNamespacedClient(cluster, story.Namespace)
	if err := step.Run(ctx, story); err != nil {
		return err
	}
	story.Say("done in %s", lab.Since(began))
	return nil
}

// heldWriter keeps what is written to it until its turn comes.
type heldWriter struct {
	mu     sync.Mutex
	held   bytes.Buffer
	target io.Writer
}

func (w *heldWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.target == nil {
		return w.held.Write(p)
	}
	return w.target.Write(p)
}

func (w *heldWriter) passOn(target io.Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.target = target
	_, _ = w.held.WriteTo(target)
}
