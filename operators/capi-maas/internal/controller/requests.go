package controller

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
	"github.com/rackyard/rackyard/pkg/driver"
)

// maxDoublings takes the pause between requests for one server to about ten minutes.
const maxDoublings = 5

// requested returns what MAAS has been asked to do to a server. Its count is zero if nothing.
func (p *machinePass) requested(op maasv1.Operation, id string) maasv1.ServerRequest {
	for _, r := range p.machine.Status.Requests {
		if r.Operation == op && r.SystemID == id {
			return r
		}
	}
	return maasv1.ServerRequest{Operation: op, SystemID: id}
}

// count notes a request, unless it failed for a cause that lies with MAAS as a whole.
func (p *machinePass) count(op maasv1.Operation, id string, err error) {
	if err != nil && !maas.OfServer(err) {
		return
	}
	r := p.requested(op, id)
	r.Count, r.LastTime, r.Refusal = r.Count+1, metav1.Now(), ""
	if err != nil && !maas.Pending(err) {
		r.Refusal = err.Error()
	}
	p.forget(func(old maasv1.ServerRequest) bool { return old.Operation == op && old.SystemID == id })
	p.machine.Status.Requests = append(p.machine.Status.Requests, r)
}

func (p *machinePass) forget(over func(maasv1.ServerRequest) bool) {
	p.machine.Status.Requests = slices.DeleteFunc(p.machine.Status.Requests, over)
}

// forgetFinished keeps the deployment of the current server, and the release of any that is held.
func (p *machinePass) forgetFinished(current *maas.Server) {
	p.forget(func(r maasv1.ServerRequest) bool {
		if current != nil && current.SystemID == r.SystemID {
			return r.Operation == maasv1.OperationDeploy && p.claim.Published != ""
		}
		return r.Operation == maasv1.OperationDeploy || !slices.ContainsFunc(p.spent, withID(r.SystemID))
	})
}

func withID(id string) func(maas.Server) bool {
	return func(s maas.Server) bool { return s.SystemID == id }
}

// delay is how long the request is not to be repeated, if that is positive. The pause doubles with
// each request, and with each earlier failure.
func (p *machinePass) delay(r maasv1.ServerRequest, failures int) time.Duration {
	if r.Count == 0 || driver.RetryRequested(p.machine) {
		return 0
	}
	return time.Until(r.LastTime.Add(p.RetryInterval << min(max(int(r.Count)-1, 0)+failures, maxDoublings)))
}

// causeOf is what MAAS says of a request that came to nothing.
func causeOf(r maasv1.ServerRequest, server maas.Server) string {
	return cmp.Or(r.Refusal, server.StatusMessage, "see its events in MAAS")
}
