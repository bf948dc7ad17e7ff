package lab_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/lab"
)

func fail(context.Context, *lab.Lab) error { return errors.New("it does not compile") }

func TestFailedBuildStopsOnlyWhatNeedsIt(t *testing.T) {
	startable, err := new(lab.Lab).PrepareAll(t.Context(), []lab.Component{
		{Name: "demo", Needs: []string{"operator"}},
		{Name: "operator", Needs: []string{"simulator"}},
		{Name: "simulator", Prepare: fail},
		{Name: "cluster", Needs: []string{"absent"}},
	})
	assert.Equal(t, []string{"cluster"}, lab.Names(startable))
	require.ErrorContains(t, err, "component simulator: it does not compile")
	require.ErrorContains(t, err, "component demo: it needs operator")
}

func TestComponentsStartAfterTheirNeeds(t *testing.T) {
	var order []string
	record := func(name string) func(context.Context, *lab.Lab) error {
		return func(context.Context, *lab.Lab) error {
			order = append(order, name)
			return nil
		}
	}
	err := new(lab.Lab).StartAll(t.Context(), []lab.Component{
		{Name: "operator", Needs: []string{"node"}, Start: record("operator")},
		{Name: "node", Needs: []string{"cluster"}, Start: record("node")},
		{Name: "cluster", Start: record("cluster")},
		{Name: "heat", Needs: []string{"cloud"}, Start: record("heat")},
		{Name: "cloud", Start: fail},
	})
	assert.Equal(t, []string{"cluster", "node", "operator"}, order)
	require.ErrorContains(t, err, "component heat: it needs cloud")
}

func TestSelect(t *testing.T) {
	all := []lab.Component{{Name: "cluster"}, {Name: "node", Only: lab.Full}, {Name: "simulator"}}
	light, err := lab.Select(all, lab.Light, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"cluster", "simulator"}, lab.Names(light))

	_, err = lab.Select(all, lab.Light, []string{"node"})
	require.EqualError(t, err, `the light lab has no component "node"; it has cluster, simulator`)
}

func TestPollReportsTheLastRealComplaint(t *testing.T) {
	calls := 0
	err := lab.Poll(t.Context(), 300*time.Millisecond, func(ctx context.Context) error {
		if calls++; calls == 1 {
			return errors.New("the host is down")
		}
		<-ctx.Done()
		return ctx.Err()
	})
	require.ErrorContains(t, err, "the host is down")

	err = lab.Poll(t.Context(), time.Hour, func(context.Context) error { return lab.Fatal(errors.New("it crashed")) })
	require.EqualError(t, err, "it crashed")
}
