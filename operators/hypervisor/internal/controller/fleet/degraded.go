package fleet

import (
	"cmp"
	"fmt"
	"strings"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/cloud"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/nova"
	"github.com/rackyard/rackyard/pkg/driver"
)

// namedHosts keeps a message short.
const namedHosts = 5

var withoutRole = map[string]string{
	nova.RoleAdmin:   "Nova's default policy lets it neither move a tenant's server nor disable a host",
	nova.RoleService: "a failover cannot delete the port binding that an interrupted live migration leaves in Neutron",
}

func reportDegraded(c *cloud.Cloud) {
	reason, message := degradation(c.Snapshot, c.Nova.MissingRoles(), c.Fleet.Spec.CredentialsRef.Name)
	if reason == "" {
		driver.RemoveCondition(c.Fleet, hypervisorv1.DegradedCondition)
		return
	}
	driver.SetCondition(c.Fleet, hypervisorv1.DegradedCondition, true, reason, message)
}

// degradation names everything that the Fleet cannot do, under the most urgent reason. That is "" if there is nothing.
func degradation(snapshot *cloud.Snapshot, missingRoles []string, secret string) (reason, message string) {
	var parts []string
	if unknownHosts := snapshot.Unknown; len(unknownHosts) > 0 {
		hosts := strings.Join(unknownHosts[:min(len(unknownHosts), namedHosts)], ", ")
		if more := len(unknownHosts) - namedHosts; more > 0 {
			hosts += fmt.Sprintf(" and %d more", more)
		}
		reason = hypervisorv1.ReasonCellDown
		parts = append(parts, "The database of a Nova cell does not answer, so its hosts ("+hosts+") cannot be drained or failed over: repair that database")
	} else if snapshot.Unlisted {
		reason = hypervisorv1.ReasonCellDown
		parts = append(parts, "Nova cannot list its hypervisors, so no new host is found: check the database of every cell, even one without hosts")
	}
	for _, role := range missingRoles {
		reason = cmp.Or(reason, hypervisorv1.ReasonRoleMissing)
		parts = append(parts, fmt.Sprintf("The user in Secret %q lacks the role %q, so %s: grant it in the user's project", secret, role, withoutRole[role]))
	}
	return reason, strings.Join(parts, ". ")
}

// gaugeReason is why a Fleet is degraded, or else the reason of its Ready condition.
func gaugeReason(fleet *hypervisorv1.Fleet) string {
	if c := cmp.Or(fleet.Status.Condition(hypervisorv1.DegradedCondition), fleet.Status.Condition(meta.ReadyCondition)); c != nil {
		return c.Reason
	}
	return ""
}
