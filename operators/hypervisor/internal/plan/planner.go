package plan

import (
	"cmp"
	"slices"
)

// Planner holds a model of the cloud, which each planned drain changes.
// It is not safe for concurrent use.
type Planner struct {
	hosts   []*host
	byName  map[string]*host
	servers map[string]*server
}

type host struct {
	Host

	residents []*server
	// arrivals counts the moves that are under way or planned in this drain.
	arrivals  int
	preferred bool
}

type server struct {
	*Server

	on    *host
	group *group
}

type group struct {
	*Group

	members map[*host]int
}

// New builds a planner.
func New(cloud Cloud) *Planner {
	p := &Planner{
		byName:  make(map[string]*host, len(cloud.Hosts)),
		servers: make(map[string]*server, len(cloud.Servers)),
	}
	for _, h := range cloud.Hosts {
		p.byName[h.Name] = &host{Host: h}
		p.hosts = append(p.hosts, p.byName[h.Name])
	}
	slices.SortFunc(p.hosts, func(a, b *host) int { return cmp.Compare(a.Name, b.Name) })

	for i := range cloud.Servers {
		if on := p.byName[cloud.Servers[i].Host]; on != nil {
			s := &server{Server: &cloud.Servers[i], on: on}
			p.servers[s.ID] = s
			on.residents = append(on.residents, s)
		}
	}
	for i := range cloud.Groups {
		g := &group{Group: &cloud.Groups[i], members: map[*host]int{}}
		for _, id := range g.Members {
			if s := p.servers[id]; s != nil {
				s.group = g
				g.members[s.on]++
			}
		}
	}
	return p
}

// SetAvailable says whether a host may receive servers from now on.
func (p *Planner) SetAvailable(name string, available bool) {
	if h := p.byName[name]; h != nil {
		h.Available = available
	}
}

// Servers returns how many servers a host has in the model.
func (p *Planner) Servers(name string) int {
	if h := p.byName[name]; h != nil {
		return len(h.residents)
	}
	return 0
}

// Underway tells the planner of a move that has begun. If claimed is set,
// the destination's free resources already allow for it.
func (p *Planner) Underway(serverID, destination string, claimed bool) {
	s, to := p.servers[serverID], p.byName[destination]
	if s == nil || to == nil || s.on == to {
		return
	}
	if claimed {
		to.Free = to.Free.plus(1, s.Needs)
	}
	s.moveTo(to)
	to.arrivals++
}

// Drain plans a move for each server of a host, largest first, and applies the
// moves to the model, so that later drains allow for them. The host is left unavailable.
func (p *Planner) Drain(name string, options Options) []Move {
	source := p.byName[name]
	if source == nil {
		return nil
	}
	source.Available = false
	p.prefer(options.Preferred)

	servers := slices.DeleteFunc(slices.Clone(source.residents), func(s *server) bool { return options.Stay[s.ID] })
	slices.SortFunc(servers, largestFirst)

	// Spreading keeps a burst off any one host, but fragments the free space.
	moves := p.place(servers, options, spread)
	if unplaced := blocked(moves); unplaced > 0 {
		p.undo(moves, source)
		moves = p.place(servers, options, pack)
		if blocked(moves) >= unplaced {
			p.undo(moves, source)
			moves = p.place(servers, options, spread)
		}
	}
	for _, h := range p.hosts {
		h.arrivals = 0
	}
	return moves
}

func (p *Planner) prefer(names []string) {
	for _, h := range p.hosts {
		h.preferred = false
	}
	for _, name := range names {
		if h := p.byName[name]; h != nil {
			h.preferred = true
		}
	}
}

func (p *Planner) place(servers []*server, options Options, order strategy) []Move {
	moves := make([]Move, 0, len(servers))
	for _, s := range servers {
		mode := options.Modes[s.ID]
		to, blocker := p.choose(s, options.Avoid[s.ID], mode, order)
		restart := blocker != nil && blocker.OlderFits && mode == LiveOrRestart
		if restart {
			to, blocker = p.choose(s, options.Avoid[s.ID], Offline, order)
		}
		if blocker != nil {
			moves = append(moves, Move{Server: s.ID, Blocker: blocker})
			continue
		}
		s.moveTo(to)
		to.arrivals++
		moves = append(moves, Move{Server: s.ID, Destination: to.Name, Restart: restart})
	}
	return moves
}

func (p *Planner) undo(moves []Move, source *host) {
	for _, move := range moves {
		if s := p.servers[move.Server]; move.Blocker == nil {
			s.on.arrivals--
			s.moveTo(source)
		}
	}
}

func (s *server) moveTo(to *host) {
	from := s.on
	from.residents = slices.DeleteFunc(from.residents, func(other *server) bool { return other == s })
	from.Free = from.Free.plus(1, s.Needs)
	to.residents = append(to.residents, s)
	to.Free = to.Free.plus(-1, s.Needs)
	if s.group != nil {
		s.group.members[from]--
		s.group.members[to]++
	}
	s.on = to
}

func largestFirst(a, b *server) int {
	return cmp.Or(
		cmp.Compare(b.Needs.MemoryMiB, a.Needs.MemoryMiB),
		cmp.Compare(b.Needs.VCPU, a.Needs.VCPU),
		cmp.Compare(a.ID, b.ID),
	)
}

func blocked(moves []Move) int {
	count := 0
	for _, move := range moves {
		if move.Blocker != nil {
			count++
		}
	}
	return count
}
