package plan

// TryDrain is Drain, except that it leaves the model as it was if any server is blocked.
func (p *Planner) TryDrain(name string, options Options) []Move {
	source := p.byName[name]
	if source == nil {
		return nil
	}
	available := source.Available
	moves := p.Drain(name, options)
	if blocked(moves) == 0 {
		return moves
	}
	for _, move := range moves {
		if move.Blocker == nil {
			p.servers[move.Server].moveTo(source)
		}
	}
	source.Available = available
	return moves
}
