package correlate

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/ledger"
)

// migrations is the part of a process that places the driver's moves of managed memory. Their
// records name no call, thread or stream, so no range is known to have caused them, and they go in
// windows of their own.
type migrations struct {
	migrated  []event.Work // since the last watermark
	migrating home
	placed    uint64 // it tells apart records that are equal
}

// placeMigrations sorts first, so that nothing depends on the order of CUPTI's records.
func (p *process) placeMigrations() {
	slices.SortFunc(p.migrated, func(a, b event.Work) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), cmp.Compare(a.Device, b.Device),
			cmp.Compare(a.Copy.Kind, b.Copy.Kind), cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Migration, b.Migration))
	})
	for i := range p.migrated {
		e := &p.migrated[i]
		if p.launchedWhileOff(0, e.Start) {
			continue
		}
		p.Ledger.Work++
		if e.Start == 0 {
			p.Ledger.Lost[ledger.Untimed]++
			continue
		}
		p.placed++
		l := p.c.pool.newLaunch()
		l.ID, l.Time, l.Op = p.seed.Derive(p.placed, uint64(e.Start)), e.Start, event.OpMemcpy
		l.settled, l.reported = true, true
		p.held++
		p.addWork(l, e)
		p.c.pool.addLaunch(p.window(&p.migrating, e.Start, l.ID), l)
	}
	p.migrated = emptied(p.migrated)
}
