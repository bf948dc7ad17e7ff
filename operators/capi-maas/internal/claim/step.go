package claim

import (
	"cmp"
	"fmt"
	"slices"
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
	// Release gives back the server of a failed attempt.
	Release Step = "release"
	// Report leaves the server as it is.
	Report Step = "report"
	// Lost means that someone else took the server away. No other is allocated.
	Lost   Step = "lost"
	GiveUp Step = "give up"
)

// Next decides. The server is the one that MAAS shows as this claim's, if any, and lastSeen is
// the system ID of the one that it last showed.
func (c Claim) Next(server *maas.Server, lastSeen string) Step {
	if server == nil {
		switch {
		case c.Published != "", lastSeen != "" && !slices.ContainsFunc(c.Failures, func(f Failure) bool { return f.SystemID == lastSeen }):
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
	case c.Condemned(*server):
		return Release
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
	pool := strings.TrimSpace(c.spec.ResourcePool)
	switch {
	case c.Published != "":
		return nil
	case s.Status == maas.StatusFailedDeployment:
		return Failed(s, cmp.Or(s.ErrorDescription, s.StatusMessage, "see its installation log in MAAS"))
	case s.Status == maas.StatusAllocated && pool != "" && s.Pool.Name != pool:
		// With no match, MAAS may compose a virtual machine in any pool.
		return Failed(s, fmt.Sprintf("MAAS took it from pool %s instead of %s", s.Pool.Name, pool))
	case s.Status.In(maas.StatusDeploying, maas.StatusDeployed) && !runs(c.spec.Image, s):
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
