package simulation

import (
	"fmt"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/model/record"
)

// statement changes the witness's row, and reports whether it did.
type statement func(row *record.Record) bool

func (a *agent) pollWitness() { a.askWitness(nil, func(bool) { a.rest(a.pollWitness) }) }

func (a *agent) commit(next record.Record, done func(ok bool)) {
	a.askWitness(func(row *record.Record) bool {
		if !row.Exists() || row.Incarnation != next.Incarnation || row.Version != next.Version-1 {
			return false
		}
		*row = next
		a.w.recorded(a.host, next)
		return true
	}, done)
}

func (a *agent) seed(seed record.Record, done func(ok bool)) {
	a.askWitness(func(row *record.Record) bool {
		if row.Exists() {
			return false
		}
		*row = seed
		a.w.recorded(a.host, seed)
		return true
	}, func(ok bool) {
		if ok {
			a.seeding = ""
		}
		done(ok)
	})
}

func (a *agent) beginSeeding(done func(ok bool)) {
	a.seeding = ""
	a.askWitness(func(row *record.Record) bool { *row = record.Record{}; return true }, func(ok bool) {
		if ok {
			a.seeding = fmt.Sprint("seeding-", a.w.unique())
		}
		done(ok)
	})
}

// askWitness reads the row, after the change if there is one. An agent has one request open at a
// time, but one that it has given up on may still arrive.
func (a *agent) askWitness(change statement, done func(ok bool)) {
	w := a.w
	w.await(&a.process, func() bool { return !a.rowInDemand }, func() {
		a.rowInDemand = true
		settled := false
		settle := func(row record.Record, ok bool) {
			if settled {
				return
			}
			settled = true
			late := w.lag()
			if ok {
				late += w.remaining(a.host.repliesDelayed)
			}
			w.after(late, &a.process, func() {
				if a.rowInDemand, a.rowAsked = false, true; ok {
					a.row = decide.Heard[record.Record]{Value: row, At: w.clock()}
				}
				done(ok)
			})
		}
		w.after(w.timing.Request(), &a.process, func() { settle(record.Record{}, false) })

		s := w.witness.server
		if !w.passes(a.host, w.witness) {
			return
		}
		if !s.answers() {
			settle(record.Record{}, false)
			return
		}
		delay := w.transit(a.host, change != nil)
		if change != nil {
			delay = w.lasting(delay + w.remaining(w.witness.diskHung))
		}
		w.after(delay, &s.process, func() {
			ok := change == nil || change(&s.row)
			if row := s.row; w.passes(w.witness, a.host) {
				w.after(w.transit(a.host, change != nil), &a.process, func() { settle(row, ok) })
			}
		})
	})
}
