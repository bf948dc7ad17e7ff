package redfish

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// post runs an action. See write.
func post[T any](ctx context.Context, c *Client, target link, payload T) error {
	req, err := newWrite(http.MethodPost, target, payload)
	if err != nil {
		return err
	}
	return c.write(ctx, req)
}

// patch changes a resource. See write.
func patch[T any](ctx context.Context, c *Client, path link, payload T) error {
	req, err := newWrite(http.MethodPatch, path, payload)
	if err != nil {
		return err
	}
	return c.write(ctx, req)
}

func newWrite[T any](method string, path link, payload T) (request, error) {
	body, err := json.Marshal(payload)
	return request{method: method, path: string(path), body: body}, err
}

// sentWrite is a write that became a task.
type sentWrite struct {
	body []byte
	// result holds the task for as long as that has not ended.
	result error
}

func unfinished(err error) bool { return bmc.TaskOf(err) != bmc.Task{} }

// write never waits for a task. While one runs, it sends nothing more to that
// path and reports the BMC as busy, and afterwards the same write gets the task's result.
// Nil means only that the BMC has no complaint, so the caller must read back what it wrote.
func (c *Client) write(ctx context.Context, req request) error {
	sent, known := c.checkOn(ctx, req.path)
	if !known || !unfinished(sent.result) && !bytes.Equal(sent.body, req.body) {
		sent = sentWrite{body: req.body, result: c.submit(ctx, req)}
	}
	if unfinished(sent.result) {
		c.tasks.put(req.path, sent)
	} else {
		c.tasks.drop(req.path)
	}
	if errors.Is(sent.result, bmc.ErrTaskLost) {
		return nil
	}
	return sent.result
}

// checkOn returns the last write to a path that became a task, as it stands now.
func (c *Client) checkOn(ctx context.Context, path string) (sentWrite, bool) {
	sent, known := c.tasks.get(path)
	if unfinished(sent.result) {
		sent.result = c.Follow(ctx, bmc.TaskOf(sent.result))
		c.tasks.put(path, sent)
	}
	return sent, known
}

// submit sends a write, and judges the reply by its messages and its task.
// Every change to a server goes through here.
func (c *Client) submit(ctx context.Context, req request) error {
	etags := []string{""} // Some BMCs refuse one on an action.
	if req.method == http.MethodPatch {
		// A Settings object may not exist until something is pending.
		resource, header, err := get[entity](ctx, c, link(req.path))
		if err != nil && !isAbsent(err) {
			return err
		}
		etags = etagForms(header, string(resource.ETag))
	}
	var got answered
	var err error
	for _, req.ifMatch = range etags {
		if got, err = c.ask(ctx, req); !wantsAnotherETag(err) {
			break
		}
	}
	if err != nil {
		return err
	}
	if task := got.task(link(req.path)); task != (bmc.Task{}) && !got.ended() {
		return c.Follow(ctx, task)
	}
	return c.judge(req.method+" "+c.config.Origin+bmc.Clean(req.path), got)
}

// etagForms lists what to offer as If-Match. Each is the only form that some BMC accepts.
func etagForms(header, body string) []string {
	var given, bare []string
	for _, etag := range []string{header, body} {
		strong := strings.TrimPrefix(etag, "W/")
		if unquoted := strings.Trim(strong, `"`); unquoted != "" && etag == bmc.Clean(etag) {
			given, bare = append(given, etag, strong), append(bare, unquoted)
		}
	}
	var forms []string
	for _, form := range slices.Concat(given, bare, []string{"", "*"}) {
		if !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
	}
	return forms
}

func wantsAnotherETag(err error) bool {
	status := statusOf(err)
	return status == http.StatusPreconditionFailed || status == http.StatusPreconditionRequired ||
		status == http.StatusBadRequest && (mentions(err, "Precondition") || mentions(err, "If-Match"))
}

// answered is the reply to a write, or to a look at its task.
type answered struct {
	report

	status   int
	location link
}

// ask also returns the reply that comes with an error.
func (c *Client) ask(ctx context.Context, req request) (got answered, err error) {
	err = c.call(ctx, req, func(r reply) {
		got.report, _ = decode[report](r.body) // Anything else has nothing to say.
		got.status, got.location = r.status, link(r.header.Get("Location"))
	})
	return got, err
}

// judge returns the refusal in the last word on a write, if there is one.
func (c *Client) judge(what string, got answered) error {
	heading, complaints := fmt.Sprintf("HTTP %d", got.status), got.complaints()
	if got.TaskState != "" {
		heading = got.TaskState.clean()
	}
	switch {
	case len(complaints) > 0 && got.status < http.StatusBadRequest:
		return c.lateRefusal(what, heading, complaints)
	case got.status >= http.StatusBadRequest, got.TaskStatus.is("Critical"), got.ended() && !got.TaskState.is("Completed"):
		messages := got.messages()
		slices.Reverse(messages) // A task's last message says why it ended.
		return c.lateRefusal(what, heading, messages)
	default:
		return nil
	}
}
