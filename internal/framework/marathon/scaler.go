package marathon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/resources"
)

// A scaler implements framework.Scaler for one app. No call of it has force=true.
type scaler struct {
	catalog *catalog
	client  *client
	id      string
}

func appPath(id string) string { return "/v2/apps" + escapeID(id) }

func taskPath(appID, taskID string) string {
	return appPath(appID) + "/tasks/" + url.PathEscape(taskID)
}

func (s scaler) Latest() framework.Scale {
	if listed := s.catalog.byID[s.id]; listed != nil {
		return listed.scale
	}
	return framework.Scale{Name: s.id}
}

func (s scaler) Read(ctx context.Context) (framework.Scale, error) {
	reply, err := get[struct{ App app }](ctx, s.client, appPath(s.id)+"?embed=app.tasks&embed=app.readiness")
	if e, ok := errors.AsType[*statusError](err); ok && e.code == http.StatusNotFound && strings.Contains(e.message, "does not exist") {
		return framework.Scale{}, framework.ErrGone
	}
	if err == nil && (reply.App.ID != s.id || reply.App.Version.IsZero()) {
		err = fmt.Errorf("GET %s: the reply is not that app with its version", appPath(s.id))
	}
	return reply.App.service().scale, err
}

func (s scaler) Scale(ctx context.Context, count int) (time.Time, error) {
	// Any other field could restart the app, or roll it back.
	body := fmt.Appendf(nil, `{"instances":%d}`, count)
	result, err := call[deploymentResult](ctx, s.client, http.MethodPatch, appPath(s.id), body)
	return result.Version.Truncate(time.Millisecond), outcome(err)
}

func (s scaler) Remove(ctx context.Context, taskID string) error {
	_, err := call[deploymentResult](ctx, s.client, http.MethodDelete, taskPath(s.id, taskID)+"?scale=true", nil)
	return outcome(err)
}

// outcome marks the errors after which nothing has changed. A 5xx may be a proxy's time-out.
func outcome(err error) error {
	if code := statusOf(err); code >= 300 && code < 500 && code != http.StatusRequestTimeout {
		return fmt.Errorf("%w: %w", framework.ErrRefused, err)
	}
	return err
}

func (s scaler) Needs() (role string, size cluster.Size) {
	if listed := s.catalog.byID[s.id]; listed != nil {
		return cmp.Or(listed.role, s.catalog.role), listed.size
	}
	return "", cluster.Size{}
}

func (s scaler) Fits(a *cluster.Agent) bool {
	listed := s.catalog.byID[s.id]
	if listed == nil {
		return false
	}
	role, size := s.Needs()
	usable := cluster.OfferedTo(role, a.Free()).Filter(func(r resources.Resource) bool { return listed.uses(r, role) })
	return cluster.SizeOf(usable).Holds(size) > 0 && listed.ports.FitIn(usable) &&
		s.catalog.acceptsExtra(listed, framework.Host{Hostname: a.Hostname, Attributes: a.Attributes}) == framework.Yes
}

// uses reports whether Marathon would launch an instance of s on r, if it were offered to role.
func (s *service) uses(r resources.Resource, role string) bool {
	for _, reservation := range r.Reservations {
		if slices.ContainsFunc(reservation.Labels, func(l resources.Label) bool {
			return l.Key == "marathon_framework_id" || l.Key == "marathon_task_id"
		}) {
			return false // it is kept for an instance with a volume
		}
	}
	accepted := s.acceptedRoles
	if len(accepted) == 0 {
		accepted = []string{"*", role}
	}
	return r.Disk == nil && slices.Contains(accepted, r.Role())
}
