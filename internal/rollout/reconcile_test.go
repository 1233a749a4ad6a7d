package rollout

import (
	"net/http"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
)

func TestEditThatWouldPutAMemberOutIsRefused(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		tagged := r.submit(retag("b", api.Terms{}, "node1"))
		r.ends(tagged, api.Succeeded)
		r.ends(r.apply("a: {size: 1, from: rack!=a, tasks: evict}"), api.Succeeded)
		_, err := r.engine.Submit(t.Context(), Submission{By: admin}, retag("a", api.Terms{}, "node1"))
		refusal(t, err, http.StatusConflict, "subcluster move node1 --free")
		_, err = r.engine.Undo(t.Context(), Submission{By: admin}, tagged, api.Terms{})
		refusal(t, err, http.StatusConflict, "subcluster move node1 --free")
		r.ends(r.submit(retag("c", api.Terms{}, "node1", "node2")), api.Succeeded)
		r.settles("a -")
	})
}
