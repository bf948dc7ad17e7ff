package claim

import (
	"cmp"
	"fmt"
	"strings"

	maasv1 "github.com/rackyard/rackyard/apis/maas/v1beta1"
	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

// Step is what a MaasMachine that is not being deleted does next.
type Step string

// The steps.
const (
	Allocate Step = "allocate"
	Mark     Step = "mark"
	Deploy   Step = "deploy"
	// Publish sets the providerID.
	Publish Step = "publish"
	// Condemn records the Fault.
	Condemn Step = "condemn"
	// Report leaves the server as it is.
	Report Step = "report"
	// Lost means that someone else took the server away. No other is allocated.
	Lost   Step = "lost"
	GiveUp Step = "give up"
)

// Next decides. The server is the current one, if MAAS shows any, and lastSeen is
// the system ID of the one that it last showed.
func (c Claim) Next(server *maas.Server, lastSeen string) Step {
	if server == nil {
		switch {
		case c.Published != "", lastSeen != "" && c.FailuresOn(lastSeen) == 0:
			return Lost
		case c.Exhausted():
			return GiveUp
		default:
			return Allocate
		}
	}
	switch {
	case !c.Marked(*server) && !server.Status.Leaving():
		return Mark
	case c.Published != "":
		return Report
	case c.Fault(*server) != nil:
		return Condemn
	case server.Status == maas.StatusAllocated:
		return Deploy
	case server.Status == maas.StatusDeployed:
		return Publish
	default:
		return Report
	}
}

// Fault says why the attempt on a server has failed, or returns nil. A published server has none.
func (c Claim) Fault(s maas.Server) *Failure {
	started := s.Status.In(maas.StatusDeploying, maas.StatusDeployed)
	switch {
	case c.Published != "":
		return nil
	case s.Status == maas.StatusFailedDeployment:
		return Failed(s, cmp.Or(s.ErrorDescription, s.StatusMessage, "see its installation log in MAAS"))
	case s.Status == maas.StatusBroken:
		return Failed(s, "it was marked broken: "+cmp.Or(s.ErrorDescription, "see its events in MAAS"))
	case started && s.InMemory && !c.spec.DeployInMemory:
		return Failed(s, "MAAS knows of no disk in it, and runs it from memory")
	case started && !runs(c.spec.Image, s):
		return &Failure{
			SystemID: s.SystemID, Reason: maasv1.ReasonImageMismatch,
			Message: fmt.Sprintf("MAAS has no image named %s, and chose %s/%s for %s", c.spec.Image, s.OS, s.Series, s.Hostname),
		}
	}
	return nil
}

// Failed describes a failed attempt on a server.
func Failed(s maas.Server, cause string) *Failure {
	return &Failure{
		SystemID: s.SystemID, Reason: maasv1.ReasonDeploymentFailed,
		Message: fmt.Sprintf("Deploying %s failed: %.300s", s.Hostname, strings.TrimRight(cause, ". \n")),
	}
}
