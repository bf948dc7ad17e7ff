package plugin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/pkg/driver"
)

// answerTimeout is how long a command waits for a dry run that it needs itself.
const answerTimeout = 2 * time.Minute

// dryRun follows a dry run that the user asked for, and leaves nothing behind.
func (a *app) dryRun(ctx context.Context, flags requestFlags, obj driver.Object) error {
	if err := a.submit(ctx, flags, obj, ""); err != nil || flags.export {
		return err
	}
	if flags.wait {
		defer a.discard(ctx, obj)
	}
	return a.follow(ctx, flags.followFlags, obj)
}

// consult makes a dry run to learn what the operator reads from the cloud now. The answer is in obj's status.
func (a *app) consult(ctx context.Context, flags followFlags, obj driver.Object) error {
	if err := a.client.Create(ctx, obj); err != nil {
		return err
	}
	defer a.discard(ctx, obj)
	return a.awaitAnswer(ctx, flags, obj)
}

func (a *app) awaitAnswer(ctx context.Context, flags followFlags, obj driver.Object) error {
	err := a.await(ctx, followFlags{timeout: cmp.Or(flags.timeout, answerTimeout)}, obj, func() bool { return hasEnded(obj) })
	if err != nil && exitCodeOf(err) == exitUnfinished {
		return fail(exitProblem, "the hypervisor operator gave no reading of the host: %s", assess(obj).Message)
	}
	return err
}

func (a *app) discard(ctx context.Context, obj client.Object) {
	if err := a.client.Delete(context.WithoutCancel(ctx), obj); client.IgnoreNotFound(err) != nil {
		fmt.Fprintf(a.ErrOut, "Could not delete %s: %v\n", a.ref(obj), err)
	}
}
