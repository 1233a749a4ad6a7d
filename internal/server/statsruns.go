package server

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/replicas"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// maxRuns is how many tasks are put in order for a page of them.
const maxRuns = 10000

// A statsRun is a task, or a file on a host, with its last values.
type statsRun struct {
	stats.Origin
	JobName string    `json:"job"`
	Status  db.Status `json:"status,omitempty"`
	Run     wire.Run  `json:"run"`
	// Last is the time of its latest record, and is zero if it has none.
	Last time.Time `json:"last,omitzero"`
	Rows []runRow  `json:"rows"`
	// MoreRows counts those that are left out.
	MoreRows int `json:"more_rows,omitempty"`
}

type runRow struct {
	File string    `json:"file"`
	Time time.Time `json:"time"`
	wire.Content
}

type runsPage struct {
	api.Page[statsRun]
	// Partial and Cut are as in db.Runs.
	Partial bool               `json:"partial,omitempty"`
	Cut     bool               `json:"cut,omitempty"`
	Missing []replicas.Missing `json:"missing,omitempty"`
}

func (s *Server) runsPage(r *http.Request, q url.Values) (runsPage, error) {
	filter, err := statsFilter(q)
	if err != nil {
		return runsPage{}, err
	}
	found, missing, err := s.histories(r).Runs(r.Context(), db.RunQuery{Filter: filter, Limit: maxRuns})
	page := api.PageOf(runsOf(found.Records, s.liveTasks()), spanOf(q.Get("offset"), rowsPerPage))
	if most, _ := strconv.Atoi(q.Get("rows")); most > 0 {
		for i, run := range page.Items {
			page.Items[i].Rows, page.Items[i].MoreRows = run.Rows[:min(len(run.Rows), most)], max(len(run.Rows)-most, 0)
		}
	}
	return runsPage{page, found.Partial, found.Cut, missing}, err
}

func (s *Server) liveTasks() db.LiveTasks { return liveTasksOf(s.plane.Query.Cluster()) }

func liveTasksOf(c *cluster.Snapshot) db.LiveTasks {
	if c.Doubt(time.Now()) != "" {
		return nil
	}
	live := db.LiveTasks{}
	for _, a := range c.Agents {
		for _, t := range a.Tasks {
			live[db.LiveTask{FrameworkID: t.Job.Framework, ID: t.ID}] = true
		}
	}
	return live
}

// runsOf groups last values by their writers. Those that run come first, and then those that ended last.
func runsOf(records []db.Record, live db.LiveTasks) (runs []statsRun) {
	live.Mark(records)
	for _, r := range records { // those of one writer are together
		if len(runs) == 0 || runs[len(runs)-1].Writer() != r.Writer() {
			runs = append(runs, statsRun{Origin: r.Origin, JobName: r.JobName, Status: r.Status, Run: *cmp.Or(r.Run, &wire.Run{}), Rows: []runRow{}})
		}
		if run := &runs[len(runs)-1]; r.File != "" {
			run.Rows = append(run.Rows, runRow{r.File, r.Time, r.Content})
			if r.Time.After(run.Last) {
				run.Last = r.Time
			}
		}
	}
	slices.SortFunc(runs, func(a, b statsRun) int { return cmp.Or(b.over().Compare(a.over()), a.Writer().Compare(b.Writer())) })
	return runs
}

var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// over is when the run came to an end, as far as is known.
func (r *statsRun) over() time.Time {
	if r.Status == db.Ended || r.Status == db.Unknown {
		return cmp.Or(r.Run.Ended, r.Last)
	}
	return never
}
