package rollout

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/utils/ptr"

	hypervisorv1 "github.com/rackyard/rackyard/apis/hypervisor/v1beta1"
	"github.com/rackyard/rackyard/operators/hypervisor/internal/plan"
)

// member is a host of the Fleet, as the schedule sees it.
type member struct {
	host     string
	labels   map[string]string
	selected bool
	// out is set while the host counts against the budgets.
	out bool
	// returns is set for a host that is out, and that its turn brings back.
	returns bool
	// unfit is what keeps the host from starting, whatever the other hosts do.
	unfit *obstacle
}

// obstacle is why a host does not start now.
type obstacle struct {
	reason, message string
}

func obstruct(reason, format string, args ...any) *obstacle {
	return &obstacle{reason: reason, message: fmt.Sprintf(format, args...)}
}

// passes reports whether the obstacle is expected to go away by itself.
func (o *obstacle) passes() bool {
	return o.reason == hypervisorv1.ReasonBudgetExhausted || o.reason == hypervisorv1.ReasonHostHeld ||
		o.reason == hypervisorv1.ReasonCellDown || o.reason == hypervisorv1.ReasonCheckFailed || o.reason == hypervisorv1.ReasonNotIdentified
}

// lacksRoom reports whether the obstacle depends on how many other hosts are in service.
func (o *obstacle) lacksRoom() bool {
	return o.reason == hypervisorv1.ReasonNoReserve || o.reason == hypervisorv1.ReasonNoDestination
}

// inspector tells the schedule about servers. Its answers cost calls, so it is asked only about a host that could start.
type inspector interface {
	// inspect returns what keeps a server on the host from moving, or nil.
	inspect(host string) *obstacle
	// modes says how each server of the inspected hosts moves.
	modes() map[string]plan.Mode
	label(serverID string) string
}

// schedule decides which hosts go next. It works on a model of the cloud,
// to which it applies its own decisions, so that each one allows for those before it.
type schedule struct {
	canary  int
	planner *plan.Planner
	budget  *budget
	reserve *reserve
	servers inspector
	// done names the hosts that have been rolled, where servers will not have to move again.
	done     []string
	underWay int
}

// pick is a host to start, and the plan for its servers.
type pick struct {
	*member

	moves []plan.Move
}

func newSchedule(spec *hypervisorv1.HypervisorRolloutSpec, model plan.Cloud, members []*member, servers inspector) *schedule {
	return &schedule{
		canary:  int(ptr.Deref(spec.Canary, 1)),
		planner: plan.New(model),
		servers: servers,
		budget:  newBudget(spec, members),
		reserve: newReserve(int(ptr.Deref(spec.ReserveHosts, 1)), model),
	}
}

// expectDrain makes room for the servers of a host that somebody is emptying.
func (s *schedule) expectDrain(host string) {
	s.planner.Drain(host, plan.Options{Preferred: s.done})
	s.reserve.withdraw(host)
}

// next starts as many of the pending hosts as it may, up to limit. The emptiest go first: they free a
// whole host for the fewest moves. A host with neither a pick nor an obstacle only awaits its turn.
func (s *schedule) next(pending []*member, limit int) (picks []pick, obstacles map[*member]*obstacle) {
	if missing := s.canary - len(s.done); missing > 0 {
		limit = min(limit, missing-s.underWay)
	}
	pending = slices.SortedFunc(slices.Values(pending), func(a, b *member) int {
		return cmp.Or(cmp.Compare(s.planner.Servers(a.host), s.planner.Servers(b.host)), cmp.Compare(a.host, b.host))
	})
	obstacles = map[*member]*obstacle{}
	for _, m := range pending {
		if m.unfit != nil {
			obstacles[m] = m.unfit
			continue
		}
		if len(picks) >= limit {
			continue
		}
		if moves, obstacle := s.start(m); obstacle != nil {
			obstacles[m] = obstacle
		} else {
			picks = append(picks, pick{member: m, moves: moves})
		}
	}
	return picks, obstacles
}

func (s *schedule) start(m *member) ([]plan.Move, *obstacle) {
	if obstacle := s.budget.admit(m); obstacle != nil {
		return nil, obstacle
	}
	if obstacle := cmp.Or(s.servers.inspect(m.host), s.reserve.admit(m.host)); obstacle != nil {
		return nil, obstacle
	}
	moves := s.planner.TryDrain(m.host, plan.Options{Preferred: s.done, Modes: s.servers.modes()})
	for _, move := range moves {
		if move.Blocker == nil {
			continue
		}
		reason := hypervisorv1.ReasonNoDestination
		if move.Blocker.HardAffinity {
			reason = hypervisorv1.ReasonHardAffinity
		}
		return nil, obstruct(reason, "Server %s cannot move: %s", s.servers.label(move.Server), move.Blocker.Message)
	}
	s.underWay++
	s.budget.take(m)
	s.reserve.withdraw(m.host)
	return moves, nil
}

// rehearse plays the whole rollout through in waves of at most limit hosts.
// It returns the order, and why each of the remaining hosts would never start.
func (s *schedule) rehearse(pending []*member, limit int) (order []pick, obstacles map[*member]*obstacle) {
	for {
		var wave []pick
		if wave, obstacles = s.next(pending, limit); len(wave) == 0 {
			return order, obstacles
		}
		for _, p := range wave {
			s.finish(p.member)
			pending = slices.DeleteFunc(pending, func(m *member) bool { return m == p.member })
		}
		order = append(order, wave...)
	}
}

// finish leaves a host that someone else had disabled out of service, as the real rollout does.
func (s *schedule) finish(m *member) {
	s.underWay--
	s.done = append(s.done, m.host)
	if !m.out || m.returns {
		s.planner.SetAvailable(m.host, true)
		s.budget.giveBack(m)
		s.reserve.restore(m.host)
	}
}

const unlimited = math.MaxInt
