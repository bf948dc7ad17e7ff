package maassim

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"
)

const maxAgentLength = 255

var (
	allocationOptions = []string{"agent_name", "comment", "dry_run", "verbose", "bridge_all", "bridge_type", "bridge_stp", "bridge_fd"}
	annotationKey     = regexp.MustCompile(`^[\w.-]+$`)
)

func (s *MAAS) listMachines(req request) *reply {
	found, refusal := s.filter(req.user, req.query, listingConstraints)
	if refusal != nil {
		return refusal
	}
	views := make([]machineView, len(found))
	for i, m := range found {
		views[i] = s.view(m)
	}
	return ok(views)
}

func (s *MAAS) readMachine(_ request, m *Machine) *reply { return ok(s.view(m)) }

func (s *MAAS) updateMachine(req request, m *Machine) *reply {
	m.Hostname = cmp.Or(value(req.form, "hostname"), m.Hostname)
	return ok(s.view(m))
}

func (s *MAAS) allocate(req request) *reply {
	flags, refusal := booleans(req.form, "dry_run", "verbose")
	if refusal != nil {
		return refusal
	}
	agent := value(req.form, "agent_name")
	if len(agent) > maxAgentLength {
		return invalid("agent_name", "Ensure this value has at most %d characters (it has %d).", maxAgentLength, len(agent))
	}
	constraints := maps.Clone(req.form)
	maps.DeleteFunc(constraints, func(key string, _ []string) bool { return slices.Contains(allocationOptions, key) })
	found, refusal := s.filter(req.user, constraints, allocationConstraints)
	if refusal != nil {
		return refusal
	}

	switch found = slices.DeleteFunc(found, func(m *Machine) bool { return m.Status != Ready }); {
	case len(found) > 0:
	case len(constraints) == 0:
		return text(http.StatusConflict, "No machine available.")
	case constraints.Has("system_id"):
		return text(http.StatusConflict, "No machine with system ID %s available.", value(constraints, "system_id"))
	default:
		return text(http.StatusConflict, "No available machine matches constraints: %s", constraints.Encode())
	}
	cheapest := slices.MinFunc(found, func(a, b *Machine) int { return cmp.Compare(a.CPUs*1024+a.MemoryMiB, b.CPUs*1024+b.MemoryMiB) })
	if !flags["dry_run"] {
		s.acquire(cheapest, req.user, agent)
	}
	return ok(s.view(cheapest))
}

func (s *MAAS) release(req request, m *Machine) *reply {
	flags, refusal := booleans(req.form, "erase", "secure_erase", "quick_erase", "force")
	switch {
	case refusal != nil:
		return refusal
	case m.Status == Ready || m.Status == Releasing:
		return ok(s.view(m))
	case !slices.Contains(releasable, m.Status):
		return text(http.StatusConflict, "Machine cannot be released in its current state ('%s').", m.Status)
	}
	s.auditRelease(req.user, m)

	switch {
	case s.opts.EraseOnRelease:
		m.Erased = "full"
	case !flags["erase"]:
		m.Erased = ""
		s.startReleasing(m, time.Now())
		return ok(s.view(m))
	case flags["secure_erase"]:
		m.Erased = "secure"
	case flags["quick_erase"]:
		m.Erased = "quick"
	default:
		m.Erased = "full"
	}
	s.move(m, DiskErasing)
	m.Power, m.due = "on", time.Now().Add(s.opts.ReleaseTime)
	return ok(s.view(m))
}

func (s *MAAS) auditRelease(caller user, m *Machine) {
	if m.Owner != caller.name {
		s.incident("%s released %s, which belonged to %s", caller.name, m.Hostname, m.Owner)
	}
	for _, r := range s.records {
		if slices.ContainsFunc(m.NICs, func(nic NIC) bool { return slices.Contains(r.addresses, nic.address) }) {
			s.incident("%s was released while %s linked to it", m.Hostname, r.fqdn())
		}
	}
}

func (s *MAAS) abort(_ request, m *Machine) *reply {
	next, running := map[Status]Status{Commissioning: Enlisted, Deploying: Allocated, DiskErasing: FailedDiskErasing, Testing: Ready}[m.Status]
	if !running {
		return text(http.StatusConflict, "Cannot abort in current state: node %s is in state %s.", m.SystemID, m.Status)
	}
	s.move(m, next)
	m.Power = "off"
	return ok(s.view(m))
}

func (s *MAAS) annotate(req request, m *Machine) *reply {
	if m.Owner != req.user.name {
		return text(http.StatusConflict, "Can't set workload annotations: machine is not acquired.")
	}
	for key := range req.form {
		if !annotationKey.MatchString(key) {
			return text(http.StatusInternalServerError, "Invalid character in key name")
		}
	}
	if m.Annotations == nil {
		m.Annotations = map[string]string{}
	}
	for key := range req.form {
		if m.Annotations[key] = value(req.form, key); m.Annotations[key] == "" {
			delete(m.Annotations, key)
		}
	}
	return ok(s.view(m))
}
