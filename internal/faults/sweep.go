// Package faults runs one scenario many times, each under a different fault,
// and requires that every run ends as the undisturbed one did:
//
//	faults.Sweep(t, func(t *testing.T, run *faults.Run) endState {
//		server := httptest.NewServer(run.Outside(simulator))
//		namespace := env.Namespace(t)
//		// Create the objects, then:
//		run.Secret("hunter2")
//		run.Start(env, namespace, setup)
//		testenv.AwaitReady(t, env.Client(t), obj)
//		return endState{Allocations: simulator.Allocations()}
//	}, faults.Crashes, faults.StaleCache)
package faults

import (
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const (
	runsAtOnce = 4
	// quickRuns is how many of a family's faults a quick sweep tries.
	quickRuns = 6
)

type effect int

const (
	none effect = iota
	crashBefore
	crashAfter
	outage
	staleCache
	refusal
	lostReply
	hang
)

// Fault is one effect at one point. Crashes and outages count all writes; the
// effects of a back end count its writes, with its first call as point 0.
type Fault struct {
	name   string
	effect effect
	point  int
	status int
}

// Family lists its faults, given the writes of an undisturbed run.
type Family func(clean Writes) []Fault

// Writes counts what the operator wrote, events and leases aside.
type Writes struct{ Kubernetes, Outside int }

func (w Writes) total() int { return w.Kubernetes + w.Outside }

// Crashes kills the operator before, and after, each write, and starts a new one.
func Crashes(clean Writes) []Fault {
	var all []Fault
	for i := 1; i <= clean.total(); i++ {
		all = append(all,
			Fault{name: fmt.Sprintf("crash before write %d", i), effect: crashBefore, point: i},
			Fault{name: fmt.Sprintf("crash after write %d", i), effect: crashAfter, point: i})
	}
	return all
}

// StaleCache holds back every watch event, so that cached reads lag.
func StaleCache(Writes) []Fault {
	return []Fault{{name: "stale cache", effect: staleCache}}
}

// APIOutage cuts the operator's watches and refuses its Kubernetes calls for a
// moment, halfway through, as a restart of the API server does.
func APIOutage(clean Writes) []Fault {
	return []Fault{{name: "API server outage", effect: outage, point: clean.total()/2 + 1}}
}

// BackendFaults spoils the back end's first call, and each write to it, once:
// with 401, 409, 429, 500 and 503, a lost reply and a hang.
func BackendFaults(clean Writes) []Fault {
	var all []Fault
	for i := range clean.Outside + 1 {
		for _, status := range []int{
			http.StatusUnauthorized, http.StatusConflict, http.StatusTooManyRequests,
			http.StatusInternalServerError, http.StatusServiceUnavailable,
		} {
			all = append(all, Fault{name: fmt.Sprintf("%d at outside call %d", status, i), effect: refusal, point: i, status: status})
		}
		all = append(all,
			Fault{name: fmt.Sprintf("lost reply at outside call %d", i), effect: lostReply, point: i},
			Fault{name: fmt.Sprintf("hang at outside call %d", i), effect: hang, point: i})
	}
	return all
}

// Sweep runs the scenario undisturbed, then under the families' faults, several
// at a time. It tries an even sample of each family unless RACKYARD_FAULTS=all.
func Sweep[State any](t *testing.T, scenario func(*testing.T, *Run) State, families ...Family) {
	t.Helper()
	var want State
	var clean *Run
	passed := t.Run("undisturbed", func(t *testing.T) {
		clean = newRun(t, Fault{})
		want = scenario(t, clean)
	})
	if !passed || clean == nil {
		return
	}
	require.NotZero(t, clean.Writes().total(), "the operator wrote nothing: start it with Run.Start")

	var struck atomic.Int32
	var group errgroup.Group
	group.SetLimit(runsAtOnce)
	for _, family := range families {
		for _, f := range sample(family(clean.Writes())) {
			group.Go(func() error {
				t.Run(f.name, func(t *testing.T) {
					run := newRun(t, f)
					assert.Equal(t, want, scenario(t, run), "the end state differs from the undisturbed run's")
					if run.hasStruck() {
						struck.Add(1)
					}
				})
				return nil
			})
		}
	}
	require.NoError(t, group.Wait())
	t.Logf("faults struck: %d", struck.Load())
}

func sample(all []Fault) []Fault {
	if len(all) <= quickRuns || os.Getenv("RACKYARD_FAULTS") == "all" {
		return all
	}
	picked := make([]Fault, quickRuns)
	for i := range picked {
		// The offset keeps the stride from always meeting the same effect.
		stride := len(all) / quickRuns
		picked[i] = all[i*len(all)/quickRuns+i%stride]
	}
	return picked
}
