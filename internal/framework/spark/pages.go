package spark

import (
	"context"
	"encoding/json"
	"errors"
	"html"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func (u *ui) api(path string) string { return "/api/v1/applications/" + u.appID + path }

// settings prefers the UI's page to the REST API. A driver serves the page as soon
// as it has started, and takes many seconds over the first call to the API.
func (u *ui) settings(ctx context.Context) (*settings, error) {
	p, err := u.pageProperties(ctx)
	if err != nil && !errors.Is(err, errStarting) {
		p, err = u.firstProperties(ctx)
	}
	if err != nil {
		return nil, err
	}
	return parseSettings(p)
}

// firstProperties asks the API, and meanwhile tries the page again, which is missing for a moment during the start.
func (u *ui) firstProperties(ctx context.Context) (properties, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var fromAPI properties
	answered := make(chan error, 1)
	go func() {
		var err error
		fromAPI, err = u.apiProperties(ctx)
		answered <- err
	}()
	for pause := quickInterval; ; pause += pause / 2 {
		select {
		case err := <-answered:
			return fromAPI, err
		case <-time.After(pause):
			if p, err := u.pageProperties(ctx); err == nil {
				return p, nil
			}
		}
	}
}

var (
	propertyRow = regexp.MustCompile(`<tr><td>(spark\.[^<]*)</td><td>([^<]*)</td></tr>`)
	// Before 3.4, an executor hands over only the kinds of data that the application has named.
	before34 = regexp.MustCompile(`<span class="version"[^>]*>(2\.|3\.[0-3]\.)`)
)

func (u *ui) pageProperties(ctx context.Context) (properties, error) {
	p := properties{}
	err := u.get(ctx, "/environment/", func(body []byte) error {
		if before34.Match(body) {
			p[migrateShuffleKey], p[migrateCacheKey] = "false", "false"
		}
		for _, row := range propertyRow.FindAllSubmatch(body, -1) {
			p[string(row[1])] = html.UnescapeString(string(row[2]))
		}
		return u.checkOwn(p)
	})
	return p, err
}

func (u *ui) apiProperties(ctx context.Context) (properties, error) {
	reply, err := getJSON[struct{ SparkProperties [][2]string }](ctx, u, u.api("/environment"))
	if err != nil {
		return nil, err
	}
	p := properties{}
	for _, pair := range reply.SparkProperties {
		p[pair[0]] = pair[1]
	}
	return p, u.checkOwn(p)
}

// checkOwn refuses the UI of another application, which may have taken over the port.
func (u *ui) checkOwn(p properties) error {
	if p["spark.app.id"] != u.appID {
		return errors.New("its webui_url does not show this application")
	}
	return nil
}

// progress is what an application is doing.
type progress struct {
	// executors are those that have registered with the driver, by ID. It is nil if they were not asked for.
	executors map[string]executor
	// Under dynamic allocation, target is how many executors it wants. Otherwise unfinished counts the tasks of its active stages.
	target, unfinished int
}

type executor struct {
	ID                                        string
	ActiveTasks, RDDBlocks, TotalShuffleWrite int64
}

// maxCount keeps what a driver says from overflowing our sums.
const maxCount = 1 << 24

func (u *ui) progress(ctx context.Context, s *settings, hasExecutors bool) (p progress, err error) {
	if s.dynamic {
		p.target, err = u.target(ctx, s)
	} else {
		p.unfinished, err = u.unfinished(ctx)
	}
	if err != nil || !hasExecutors {
		return p, err
	}
	executors, err := getJSON[[]executor](ctx, u, u.api("/executors"))
	p.executors = map[string]executor{}
	for _, e := range executors {
		p.executors[e.ID] = e
	}
	return p, err
}

func (u *ui) unfinished(ctx context.Context) (tasks int, err error) {
	stages, err := getJSON[[]struct{ NumTasks, NumCompletedIndices int32 }](ctx, u, u.api("/stages?status=active"))
	for _, stage := range stages {
		tasks = min(tasks+max(int(stage.NumTasks)-int(stage.NumCompletedIndices), 0), maxCount)
	}
	return tasks, err
}

// target reads the driver's own figure. Where its metrics are off, it works one out as the driver does.
func (u *ui) target(ctx context.Context, s *settings) (int, error) {
	// Some gauges are not numbers.
	metrics, _ := getJSON[struct {
		Gauges map[string]struct{ Value json.RawMessage }
	}](ctx, u, "/metrics/json/")
	for name, gauge := range metrics.Gauges {
		target, err := strconv.Atoi(string(gauge.Value))
		if err == nil && strings.HasSuffix(name, "ExecutorAllocationManager.executors.numberTargetExecutors") {
			return min(max(target, 0), maxCount), nil
		}
	}
	tasks, err := u.unfinished(ctx)
	return min(max(s.executorsFor(tasks, s.executorCores), s.minExecutors), s.maxExecutors), err
}
