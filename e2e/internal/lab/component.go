package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// errNothingToDo is a success that is not worth a line of output.
var errNothingToDo = errors.New("nothing to do")

// Component is one part of the lab, such as a simulator or an operator. Both of its functions
// are optional. They run again whenever it is brought up, so they must be cheap when nothing changed.
type Component struct {
	// Name selects it: `lab up NAME`.
	Name string
	// Only, if set, keeps it out of the other profile.
	Only Profile
	// Needs names the components that must have started first. Those that the lab lacks are ignored.
	Needs []string
	// Prepare installs and builds. It runs outside the lab, where the network is, and before the lab exists.
	Prepare func(context.Context, *Lab) error
	// Start runs inside the lab, where Address and the cluster are and the outside network is not.
	// It returns when the component serves.
	Start func(context.Context, *Lab) error
}

// Select returns the named components of a profile, or all of them if there are no names.
func Select(all []Component, profile Profile, names []string) ([]Component, error) {
	available := slices.DeleteFunc(slices.Clone(all), func(c Component) bool { return c.Only != "" && c.Only != profile })
	if len(names) == 0 {
		return available, nil
	}
	known := Names(available)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the %s lab has no component %q; it has %s", profile, name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(available, func(c Component) bool { return !slices.Contains(names, c.Name) }), nil
}

// Names lists the names of components.
func Names(components []Component) []string {
	names := make([]string, len(components))
	for i, c := range components {
		names[i] = c.Name
	}
	return names
}

// PrepareAll prepares components side by side. One that fails does not hold up the others;
// the result lists those that can start.
func (l *Lab) PrepareAll(ctx context.Context, components []Component) ([]Component, error) {
	failures := runAll(ctx, "prepared", components, func(c Component, _ func(string) error) error {
		if c.Prepare == nil {
			return errNothingToDo
		}
		return c.Prepare(ctx, l)
	})
	startable := slices.Clone(components)
	for before := -1; before != len(startable); {
		before = len(startable)
		startable = slices.DeleteFunc(startable, func(c Component) bool {
			if i := slices.IndexFunc(c.Needs, func(need string) bool { return failures[need] != nil }); i >= 0 && failures[c.Name] == nil {
				failures[c.Name] = fmt.Errorf("it needs %s", c.Needs[i])
			}
			return failures[c.Name] != nil
		})
	}
	return startable, join(failures)
}

// StartAll starts each component as soon as those that it needs have started.
func (l *Lab) StartAll(ctx context.Context, components []Component) error {
	return join(runAll(ctx, "is up", components, func(c Component, await func(string) error) error {
		for _, need := range c.Needs {
			if await(need) != nil {
				return fmt.Errorf("it needs %s", need)
			}
		}
		if c.Start == nil {
			return errNothingToDo
		}
		return c.Start(ctx, l)
	}))
}

// runAll runs work for all components at once, and returns the failures by name.
// Work can await the result of another component.
func runAll(ctx context.Context, success string, components []Component, work func(c Component, await func(name string) error) error) map[string]error {
	results := map[string]func() error{}
	await := func(name string) error {
		if result, ok := results[name]; ok {
			return result()
		}
		return nil
	}
	progress := newProgress(Names(components))
	defer progress.stop()
	for _, c := range components {
		results[c.Name] = sync.OnceValue(func() error {
			err := work(c, await)
			idle := errors.Is(err, errNothingToDo)
			progress.finish(c.Name, success, err, idle || ctx.Err() != nil)
			if idle {
				return nil
			}
			return err
		})
	}
	var group sync.WaitGroup
	for _, result := range results {
		group.Go(func() { _ = result() })
	}
	group.Wait()

	failures := map[string]error{}
	for name, result := range results {
		if err := result(); err != nil {
			failures[name] = err
		}
	}
	return failures
}

func join(failures map[string]error) error {
	errs := make([]error, 0, len(failures))
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		errs = append(errs, fmt.Errorf("component %s: %w", name, failures[name]))
	}
	return errors.Join(errs...)
}
