package recovery

import (
	"cmp"

	"github.com/sennit-go/sennit/internal/job/roster"
)

// doorNews is the control message that says how many newcomers wait.
type doorNews struct {
	Serial uint64 `json:"serial"`
	Keeper int    `json:"keeper"`
	Total  int    `json:"total"` // of processes that the job will have had once they are admitted
}

// changed follows a change in who waits here.
func (d *doorway) changed() {
	w := d.w
	d.group.advanceGrowth()
	if d.pausing || w.leave.stage >= leaving || d.keeper() != w.Self || d.heard() == d.count() {
		return
	}
	d.pausing = true
	d.onNews(control{Among: d.group.Ranks.Set(), Door: &doorNews{d.news.Serial + 1, w.Self.Rank, w.Table().Len() + d.count()}}, nil)
	w.Background.Go(func() {
		sleep(w.leave.open, newsGap)
		w.Lock()
		defer w.Unlock()
		d.pausing = false
		d.changed()
	})
}

func (d *doorway) onNews(c control, from *roster.Member) {
	w, news := d.w, *c.Door
	if cmp.Or(cmp.Compare(news.Serial, d.news.Serial), cmp.Compare(news.Keeper, d.news.Keeper)) <= 0 || news.Keeper < 0 {
		return
	}
	d.news = news
	w.relays.remove(w.relays.find(0, func(c control) bool { return c.Door != nil }))
	if r := w.relays.start(c.Among, c, from); r != nil {
		r.state = handedOn
	}
	d.group.departures.signal()
	if news.Keeper < w.Self.Rank { // the last word of an earlier keeper may have overtaken this one's
		d.changed()
	}
}

// count gives how many newcomers wait, as far as this rank has heard.
func (d *doorway) count() int {
	if d.keeper() == d.w.Self {
		return len(d.ready())
	}
	return d.heard()
}

// heard gives the count that the latest news leads to.
func (d *doorway) heard() int {
	w := d.w
	if d.news.Keeper >= w.Table().Len() || w.exits.knownGone(d.news.Keeper) {
		return 0
	}
	return min(max(0, d.news.Total-w.Table().Len()), mostWaiting)
}

// Newcomers counts the processes that wait to be admitted.
func (w *World) Newcomers() int {
	w.Lock()
	defer w.Unlock()
	return w.door.count()
}
