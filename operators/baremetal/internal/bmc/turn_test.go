package bmc

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWorkerWaitsForOnePollAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turn, served := NewTurn(), make(chan string, 4)
		require.NoError(t, turn.Take(t.Context()))
		call := func(ctx context.Context, name string) {
			go func() {
				assert.NoError(t, turn.Take(ctx))
				served <- name
				turn.Release()
			}()
			synctest.Wait()
		}
		for range 3 {
			call(InBackground(t.Context()), "poll")
		}
		call(t.Context(), "fence")
		turn.Release()
		assert.Equal(t, []string{"poll", "fence", "poll", "poll"}, []string{<-served, <-served, <-served, <-served})
	})
}

func TestAFenceIsNotSentAwayFromASlowBMC(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turn, results := NewTurn(), make(chan error)
		require.NoError(t, turn.Take(t.Context()))
		call := func(ctx context.Context) {
			err := turn.Take(ctx)
			if err == nil {
				turn.Release()
			}
			results <- err
		}
		for range maxWaitingWorkers {
			go call(t.Context())
		}
		time.Sleep(slowRequest)
		require.Error(t, turn.Take(t.Context()))
		go call(ForFence(t.Context()))
		time.Sleep(slowRequest)
		turn.Release()
		for range maxWaitingWorkers + 1 {
			assert.NoError(t, <-results)
		}
	})
}
