package control

import (
	"slices"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/backup"
)

func TestAnOldBackupRestartsNothingUntilTheFreezeIsLifted(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		first := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node1 stop")
		old, err := r.store.Load()
		r.must(err)
		r.ends(first, api.Succeeded)
		r.ends(r.submit(retag("c", api.Options{})), api.Succeeded)
		r.stopServer()
		for _, h := range r.hosts { // as after many more changes
			h.stop()
			clear(h.results)
			h.start()
		}

		restored, err := backup.Backup{Records: old, Taken: time.Now()}.Prepare()
		r.must(err)
		if restored.Nodes != 2 || !slices.Equal(restored.Withdrawn, []string{"node1"}) || !slices.Equal(restored.Unfinished, []string{first}) {
			t.Errorf("%d nodes, %v withdrawn, %v unfinished", restored.Nodes, restored.Withdrawn, restored.Unfinished)
		}
		r.store = &memoryStore{}
		r.must(r.store.Commit(restored.Records))
		r.startServer()
		r.pass(time.Hour)
		if r.shows("c c"); len(r.seen("stop")) != 4 {
			t.Errorf("%q", r.seen("stop"))
		}

		_, err = r.plane.Ops.SetFreeze(admin, api.Freeze{})
		r.must(err)
		r.ends(first, api.Succeeded)
		r.shows("b b")
	})
}

func TestANewLeaderSkipsNoNodeThatIsStillPollingTheOldOne(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		r.hosts[0].stop()
		r.takeover = true
		r.restartServer()
		id := r.submit(retag("b", api.Options{}))
		r.pass(api.PollPeriod + 5*time.Second)
		r.hosts[0].start()
		r.ends(id, api.Succeeded)
		r.shows("b")
	})
}

func TestABackupIsRestoredWhateverItsSubclusterKey(t *testing.T) {
	r := &rig{t: t, store: &memoryStore{}}
	r.plane = planeOn(t, Config{Store: r.store, SubclusterKey: "pool"})
	r.apply("a: {size: 0}")
	records, err := r.store.Load()
	r.must(err)
	_, err = backup.Backup{Records: records}.Prepare()
	r.must(err)
}
