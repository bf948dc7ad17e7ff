package plugin

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/pkg/driver"
)

const maxAnswerBytes = 1024

// requestFlags are the flags of every command that creates a request.
type requestFlags struct {
	followFlags

	yes         bool
	export      bool
	startWithin time.Duration
}

func (f *requestFlags) register(cmd *cobra.Command, startWithin time.Duration) {
	f.followFlags.register(cmd, 0)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "don't ask for confirmation")
	cmd.Flags().BoolVar(&f.export, "export", false, "print the manifest instead of creating it")
	cmd.Flags().DurationVar(&f.startWithin, "start-within", startWithin, "the request never starts later than this from now")
}

func (f *requestFlags) startBefore() *metav1.Time {
	return &metav1.Time{Time: time.Now().Add(f.startWithin).Truncate(time.Second)}
}

// submit exports a request, or asks the question (if there is one) and creates it.
func (a *app) submit(ctx context.Context, f requestFlags, obj driver.Object, question string) error {
	if f.startWithin <= 0 {
		return fail(exitBadInput, "--start-within must be positive, not %s", f.startWithin)
	}
	if f.export {
		return encode(a.Out, a.output, a.typed(obj))
	}
	// Nobody should confirm a request that will be refused.
	trial, _ := obj.DeepCopyObject().(client.Object)
	if err := a.client.Create(ctx, trial, client.DryRunAll); err != nil {
		return err
	}
	if err := a.confirm(ctx, f.yes, question); err != nil {
		return err
	}
	if err := a.client.Create(ctx, obj); err != nil {
		return err
	}
	fmt.Fprintln(a.ErrOut, a.ref(obj), "created")
	return nil
}

// request submits a request, and follows it to its end.
func (a *app) request(ctx context.Context, f requestFlags, obj driver.Object, question string) error {
	if err := a.submit(ctx, f, obj, question); err != nil || f.export {
		return err
	}
	return a.follow(ctx, f.followFlags, obj)
}

func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if yes || question == "" {
		return nil
	}
	fmt.Fprintf(a.ErrOut, "%s [y/N] ", paint(a.ErrOut, bold, question))
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(io.LimitReader(a.In, maxAnswerBytes)).ReadString('\n') // No input is a no.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(a.ErrOut)
	return fail(exitDeclined, "not confirmed, so nothing was changed; --yes skips the question")
}

// metaFor places a request beside the object that it is about, in the same shard.
func metaFor(subject client.Object, name string) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Namespace: subject.GetNamespace(), Name: name}
	if filter, ok := subject.GetLabels()[meta.WatchFilterLabel]; ok {
		m.Labels = map[string]string{meta.WatchFilterLabel: filter}
	}
	return m
}
