package capi

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

// What every simulated MAAS has.
const (
	AdminKey = "admin-consumer:admin-token:admin-secret"
	UserKey  = "user-consumer:user-token:user-secret"
	Image    = "custom/kube-134"
)

const simulator = "maas-sim"

// Simulator is the lab's MAAS, with twelve servers.
var Simulator = lab.Component{
	Name:    simulator,
	Prepare: func(ctx context.Context, l *lab.Lab) error { return l.Build(ctx, "operators/capi-maas/cmd/"+simulator) },
	Start: func(ctx context.Context, l *lab.Lab) error {
		_, err := RunMAAS(ctx, l, simulator, "--machines=12")
		return err
	},
}

// MAAS is the address of a running simulator.
type MAAS string

// Shared returns the lab's own MAAS.
func Shared(l *lab.Lab) (MAAS, error) {
	address, err := l.Endpoint(simulator)
	return MAAS(address), err
}

// RunMAAS starts a simulator as the named process.
func RunMAAS(ctx context.Context, l *lab.Lab, process string, flags ...string) (MAAS, error) {
	address, err := l.Endpoint(process)
	if err != nil {
		return "", err
	}
	sim := MAAS(address)
	return sim, l.Run(ctx, lab.Process{
		Name:    process,
		Command: append([]string{simulator, "--listen=" + address}, flags...),
		Ready:   lab.Answering(sim.URL() + "/api/2.0/version/"),
	})
}

// URL is the value for MAAS_ENDPOINT.
func (m MAAS) URL() string { return "http://" + string(m) + "/MAAS" }

// State is what a simulator holds.
type State struct {
	Machines []Server
	// Records holds the addresses under each DNS name.
	Records map[string][]string
	// Calls counts requests by operation.
	Calls map[string]int
	// Incidents are what MAAS permits, but a careful client never does.
	Incidents []string
}

// Server is one of MAAS's machines.
type Server struct {
	SystemID, Hostname, Zone string
	Status, Owner, Agent     string
	OS, Series, UserData     string
	Erased                   string
	Annotations              map[string]string
	Addresses                []string
	Deployments              int
}

// State reads the simulator's state.
func (m MAAS) State(ctx context.Context) (State, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+string(m)+"/sim/state", nil)
	if err != nil {
		return State{}, err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return State{}, err
	}
	defer resp.Body.Close()
	var state State
	if err := json.NewDecoder(resp.Body).Decode(&state); err != nil {
		return State{}, fmt.Errorf("reading the state of the MAAS simulator: %w", err)
	}
	return state, nil
}

// Of keeps the servers that are held for a namespace, whose name begins each token, and the
// records of the cluster of the same name.
func (s State) Of(namespace string) State {
	ours := func(text string) bool { return strings.HasPrefix(text, namespace+"-") }
	s.Machines = slices.DeleteFunc(slices.Clone(s.Machines), func(m Server) bool { return !ours(m.Agent) && !ours(m.Annotations["rackyard-token"]) })
	s.Records = maps.Clone(s.Records)
	maps.DeleteFunc(s.Records, func(name string, _ []string) bool { return !ours(name) })
	return s
}
