// Package supervisor runs the lab's processes. It is a small daemon, so that they outlive the
// command that started them and any later command or test can stop and start them by name.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"time"
)

// ErrNotRunning means that no supervisor answers on the socket.
var ErrNotRunning = errors.New("the lab is not running")

// Spec says how to run a process.
type Spec struct {
	Name string
	Path string
	Args []string
	Env  []string
	// Root, if set, is the folder that the process sees as /.
	Root string
	// Revision stands for the files that the process reads when it starts.
	Revision string
}

// Status is what the supervisor knows about a process.
type Status struct {
	Name    string
	Running bool
	// Exit says how the process ended.
	Exit string
	// Since is when it last started or ended.
	Since time.Time
}

// StopRequest ends a process and its process group.
type StopRequest struct {
	Name string
	// Grace is the time between SIGTERM and SIGKILL. Zero kills at once.
	Grace time.Duration
}

// Client talks to the supervisor that listens on Socket.
type Client struct {
	Socket string
}

// Ensure starts a process, restarts it if its Spec has changed, and otherwise leaves it alone.
func (c Client) Ensure(ctx context.Context, spec Spec) error {
	_, err := call[Spec, Status](ctx, c, "Ensure", spec)
	return err
}

// Start starts a stopped process again.
func (c Client) Start(ctx context.Context, name string) error {
	_, err := call[string, Status](ctx, c, "Start", name)
	return err
}

// Stop returns once the process has ended.
func (c Client) Stop(ctx context.Context, request StopRequest) error {
	_, err := call[StopRequest, Status](ctx, c, "Stop", request)
	return err
}

// Status describes one process.
func (c Client) Status(ctx context.Context, name string) (Status, error) {
	return call[string, Status](ctx, c, "Status", name)
}

// List describes the processes whose names start with prefix, sorted by name.
func (c Client) List(ctx context.Context, prefix string) ([]Status, error) {
	return call[string, []Status](ctx, c, "List", prefix)
}

// Shutdown kills every process and waits until the supervisor itself is gone.
func (c Client) Shutdown(ctx context.Context) error {
	for {
		// The supervisor exits without answering, so only its absence counts as success.
		if _, err := call[bool, bool](ctx, c, "Shutdown", true); errors.Is(err, ErrNotRunning) {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for the supervisor to exit: %w", ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func call[Request, Reply any](ctx context.Context, c Client, method string, request Request) (Reply, error) {
	var none, reply Reply
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.Socket)
	if err != nil {
		if ctx.Err() != nil {
			return none, ctx.Err()
		}
		return none, fmt.Errorf("%w: %w", ErrNotRunning, err)
	}
	client := rpc.NewClient(conn)
	defer client.Close()

	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case done := <-client.Go(serviceName+"."+method, request, &reply, nil).Done:
		return reply, done.Error
	}
}
