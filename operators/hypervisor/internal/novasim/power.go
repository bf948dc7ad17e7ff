package novasim

import "slices"

// IncidentKind names a way in which a tenant was harmed.
type IncidentKind string

// The harm that the simulator notices.
const (
	// GuestPoweredOff is a power-off of a host on which a server ran. Crash does not count.
	GuestPoweredOff IncidentKind = "GuestPoweredOff"
	// RanTwice is a server that was evacuated while it still ran on its old host.
	RanTwice IncidentKind = "RanTwice"
	// GroupRace is two members of an anti-affinity group that headed for one host.
	GroupRace IncidentKind = "GroupRace"
)

// Incident is harm done to one server.
type Incident struct {
	Kind   IncidentKind `json:"kind"`
	Host   string       `json:"host"`
	Server string       `json:"server"`
}

// Incidents lists all harm done so far.
func (c *Cloud) Incidents() []Incident {
	defer c.enter()()
	return slices.Clone(c.incidents)
}

// PowerOff cuts a host's power, as its BMC would.
func (c *Cloud) PowerOff(name string) {
	defer c.enter()()
	c.powerOff(c.mustHost(name))
}

// PowerOn powers a host on. Its nova-compute starts after Timings.HostBoot.
func (c *Cloud) PowerOn(name string) {
	defer c.enter()()
	c.powerOn(c.mustHost(name))
}

// Crash kills nova-compute and all guests, as a kernel panic would. The power stays on.
func (c *Cloud) Crash(name string) {
	defer c.enter()()
	c.crash(c.mustHost(name))
}

// StopCompute stops nova-compute alone. The host looks dead to Nova, but its guests run on.
func (c *Cloud) StopCompute(name string) {
	defer c.enter()()
	c.stopCompute(c.mustHost(name))
}

// StartCompute starts nova-compute on a host that has power.
func (c *Cloud) StartCompute(name string) {
	defer c.enter()()
	c.startCompute(c.mustHost(name))
}

// StopBroker stops the message broker: every heartbeat ends, and every guest runs on.
func (c *Cloud) StopBroker() {
	defer c.enter()()
	c.setBroker(false)
}

// StartBroker undoes StopBroker.
func (c *Cloud) StartBroker() {
	defer c.enter()()
	c.setBroker(true)
}

func (c *Cloud) setBroker(running bool) {
	for _, h := range c.hosts {
		if h.computing && running == c.brokerDown {
			h.contact = c.now
		}
	}
	c.brokerDown = !running
}

func (c *Cloud) powerOff(h *host) {
	for _, id := range sortedKeys(h.guests) {
		c.incidents = append(c.incidents, Incident{Kind: GuestPoweredOff, Host: h.name, Server: id})
	}
	c.crash(h)
	h.powered = false
}

func (c *Cloud) powerOn(h *host) {
	if h.powered {
		return
	}
	h.powered = true
	h.boots++
	boot := h.boots
	c.after(c.opts.Timings.HostBoot, func() {
		if h.boots == boot {
			c.startCompute(h)
		}
	})
}

func (c *Cloud) crash(h *host) {
	clear(h.guests)
	c.stopCompute(h)
}

// stopCompute fails what was arriving. What was leaving hangs, because only the source would report on it.
func (c *Cloud) stopCompute(h *host) {
	if c.reachable(h) {
		h.contact = c.now
	}
	h.computing = false
	for _, m := range slices.Clone(h.moves) {
		if m.dest == h && m.underWay() && !m.arrived {
			c.fail(m, "error", "MessagingTimeout")
		}
	}
}

// startCompute does what nova-compute does in init_host.
func (c *Cloud) startCompute(h *host) {
	if !h.powered || h.computing {
		return
	}
	h.computing = true
	if !c.brokerDown {
		h.contact = c.now
	}
	if !h.hasService {
		h.hasService, h.serviceID = true, newUUID()
	}
	if !h.hasProvider {
		h.createProvider()
	}
	for _, m := range slices.Clone(h.moves) {
		if m.source == h {
			c.tidyAfterRestart(m)
		}
	}
	for _, s := range h.servers {
		if s.taskState == taskDeleting {
			c.destroy(s)
		} else if s.runs() && h.guests[s.id] == nil {
			c.setState(s, vmStopped)
		}
	}
}

func (c *Cloud) tidyAfterRestart(m *migration) {
	switch {
	case m.kind == kindEvacuation && m.status == "done":
		delete(m.source.guests, m.server.id)
		if m.server.host != m.source {
			c.release(m.server.id, m.source)
		}
		c.setStatus(m, "completed")
	case m.kind != kindEvacuation && m.underWay() && !m.arrived && m.server.move == m:
		c.fail(m, "error", "InstanceNotRunning")
	case m.kind != kindEvacuation && m.underWay():
		m.orphaned = true
	}
}
