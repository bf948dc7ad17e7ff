package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/pkg/driver"
)

const (
	pollInterval = 500 * time.Millisecond
	barWidth     = 20
	// pickUpTime is how long an operator may take to see a request before that is worth a line.
	pickUpTime = 5 * time.Second
)

type followFlags struct {
	wait    bool
	timeout time.Duration
}

func (f *followFlags) register(cmd *cobra.Command, timeout time.Duration) {
	cmd.Flags().BoolVar(&f.wait, "wait", true, "follow the work until it ends")
	cmd.Flags().DurationVar(&f.timeout, "timeout", timeout, "stop following after this long, or 0 for never; the work goes on")
}

// follow shows an object's progress until it is Ready, Stalled or paused, then its result.
func (a *app) follow(ctx context.Context, f followFlags, obj driver.Object) error {
	if f.wait {
		if err := a.await(ctx, f, obj, func() bool { return hasEnded(obj) || assess(obj).Health == paused }); err != nil {
			return err
		}
	}
	verdict := assess(obj)
	err := show(a, a.typed(obj), func() {
		printDetails(a.Out, obj)
		if verdict.Health != stalled {
			fmt.Fprintln(a.Out, verdict.Health.mark(a.Out), a.ref(obj)+":", verdict.Message+a.nextSteps(obj))
		}
	})
	switch {
	case verdict.Health == stalled:
		return a.problem(obj)
	case verdict.Health == paused && f.wait:
		return fail(exitUnfinished, "stopped following %s, which is paused", a.ref(obj))
	default:
		return err
	}
}

func printDetails(out io.Writer, obj driver.Object) {
	p := progressOf(obj)
	if len(p.details) > 1 {
		table(out, p.details)
	}
	for _, note := range p.notes {
		fmt.Fprintln(out, oneLine(note))
	}
}

// problem is the error for a request that needs a person.
func (a *app) problem(obj driver.Object) error {
	verdict := assess(obj)
	return fail(exitProblem, "%s: %s: %s%s", a.ref(obj), verdict.Reason, verdict.Message, a.nextSteps(obj))
}

func hasEnded(obj driver.Object) bool {
	status := obj.CommonStatus()
	return !driver.RetryRequested(obj) && (status.IsReady(obj.GetGeneration()) || status.IsStalled(obj.GetGeneration()))
}

// await refreshes obj, showing its progress, until done. It outlasts a restart
// of the API server, since the work does too.
func (a *app) await(ctx context.Context, f followFlags, obj driver.Object, done func() bool) error {
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	line := &progressLine{out: a.ErrOut}
	defer line.clear()

	uid, start := obj.GetUID(), time.Now()
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		switch err := a.refresh(ctx, obj); {
		case apierrors.IsNotFound(err) || obj.GetUID() != uid:
			return false, errDeleted
		case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return false, err
		case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		case err != nil:
			line.update(progress{}, "Cannot reach the cluster: "+err.Error())
		case done():
			return true, nil
		case assess(obj).Message != notSeenYet || time.Since(start) > pickUpTime:
			line.update(progressOf(obj), headline(assess(obj).Message))
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return fail(exitUnfinished, "stopped following %s, which goes on: %s", a.ref(obj), assess(obj).Message)
	}
	return err
}

var errDeleted = fail(exitProblem, "the object was deleted before it finished")

// refresh reads into a new object, since decoding keeps fields that were removed.
func (a *app) refresh(ctx context.Context, obj client.Object) error {
	target := reflect.ValueOf(obj).Elem()
	fresh, _ := reflect.TypeAssert[client.Object](reflect.New(target.Type()))
	if err := a.client.Get(ctx, client.ObjectKeyFromObject(obj), fresh); err != nil {
		return err
	}
	target.Set(reflect.ValueOf(fresh).Elem())
	return nil
}

// headline leaves out the sentences about single servers, which the result shows once.
func headline(message string) string {
	text, _, _ := strings.Cut(message, ". Server ")
	return text
}

// progressLine redraws one line on a terminal, and elsewhere prints each change.
type progressLine struct {
	out  io.Writer
	last string
}

func (l *progressLine) update(p progress, message string) {
	width, live := terminalWidth(l.out)
	text := oneLine(message)
	if p.total > 0 {
		if fraction := fmt.Sprintf("%d/%d ", p.done, p.total); !strings.HasPrefix(text, fraction) {
			text = fraction + text
		}
		if filled := min(barWidth, barWidth*p.done/p.total); live {
			text = strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + " " + text
		}
	}
	if text == l.last {
		return
	}
	l.last = text
	if !live {
		fmt.Fprintln(l.out, text)
		return
	}
	if runes := []rune(text); width > 2 && len(runes) >= width {
		text = string(runes[:width-2]) + "…"
	}
	fmt.Fprint(l.out, "\r\x1b[K", text)
}

func (l *progressLine) clear() {
	if _, live := terminalWidth(l.out); live {
		fmt.Fprint(l.out, "\r\x1b[K")
	}
}
