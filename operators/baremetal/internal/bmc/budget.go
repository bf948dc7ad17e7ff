package bmc

import (
	"sync"
	"time"
)

// lockoutPause outlasts the window in which BMCs count failed logins.
const lockoutPause = time.Hour

// Budget rations failed logins. Some BMCs lock an account after three, and
// others refuse a good password now and then, so rejected credentials get one
// more try soon and after that one an hour.
type Budget struct {
	firstRetry time.Duration

	mu    sync.Mutex
	spent Spent
}

// Spent is how much of a Budget is used.
type Spent struct {
	Rejections int32
	// NextAttempt is when a login is allowed again.
	NextAttempt time.Time
	// Cause is the last rejection.
	Cause error
}

// NewBudget returns a Budget that goes on from what an earlier one had spent.
func NewBudget(firstRetry time.Duration, spent Spent) *Budget {
	return &Budget{firstRetry: firstRetry, spent: spent}
}

// Allow returns the last rejection until it is time for another login.
func (b *Budget) Allow(now time.Time) error {
	if spent := b.Spent(); now.Before(spent.NextAttempt) {
		return spent.Cause
	}
	return nil
}

// Rejected counts a failed login.
func (b *Budget) Rejected(now time.Time, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pause := lockoutPause
	if b.spent.Rejections == 0 {
		pause = b.firstRetry
	}
	b.spent = Spent{Rejections: b.spent.Rejections + 1, NextAttempt: now.Add(pause), Cause: cause}
}

// Accepted refills the budget, as a good login resets the BMC's own count.
func (b *Budget) Accepted() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = Spent{}
}

// Grant allows one login now, because a person asked for it.
func (b *Budget) Grant() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.NextAttempt = time.Time{}
}

// Spent returns the budget's state.
func (b *Budget) Spent() Spent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}
