package sched

import "github.com/bobbin-cluster/bobbin/yarn"

// Move takes an application to another leaf, with all that it holds. It goes on running if it was.
func (s *Scheduler) Move(app *App, to *Queue) error {
	if app.queue == to {
		return nil
	}
	if err := s.checkMove(app, to); err != nil {
		return err
	}
	s.dropClaimsOf(app)
	was := app.stage
	s.leave(app)
	if was != active {
		was = held
	}
	s.enter(app, to, was)
	return nil
}

func (s *Scheduler) checkMove(app *App, to *Queue) error {
	s.update()
	refuseLabel := func(label string) error {
		return yarn.ErrRefused.Withf("The queue %s may not use the label %s, which %s has asked for.", to.Path, label, app.ID)
	}
	if app.amLane != nil && !to.MayUse(app.amLane.label) {
		return refuseLabel(app.amLane.label)
	}
	for _, account := range app.accounts {
		if label := account.lane.label; !to.MayUse(label) && (account.waiting > 0 || !account.used.isZero()) {
			return refuseLabel(label)
		}
	}
	// Hadoop's capacity scheduler lets a move pass these limits.
	for q := to; s.config.Fair && !app.queue.IsUnder(q); q = q.parent {
		account, holds := q.accounts[s.lanes[0]], s.vector(app.used)
		if app.stage == active && q.running >= q.policy.MaxRunning {
			return yarn.ErrRefused.Withf("Moving %s to %s would violate queue maxRunningApps constraints on queue %s: %s.", app.ID, to.Path, q.Path, q.policy.Settings[KnobMaxRunning])
		}
		if account.capped && !holds.fitsIn(account.limit.less(account.granted())) {
			return yarn.ErrRefused.Withf("Moving %s to %s would violate queue maxShare constraints on queue %s: %s.", app.ID, to.Path, q.Path, q.policy.Settings[KnobMaximum])
		}
	}
	return nil
}

// SetPriority changes an application's place in a FIFO queue.
func (s *Scheduler) SetPriority(app *App, priority int32) {
	was := app.stage
	if was == unstarted {
		s.setStage(app, outside)
	}
	app.priority = priority
	s.setStage(app, was)
	s.soilAll(app)
}
