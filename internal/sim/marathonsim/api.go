package marathonsim

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// A request is one to the API, read whole.
type request struct {
	*http.Request
	body []byte
}

func (r request) flag(name string) bool { return strings.EqualFold(r.URL.Query().Get(name), "true") }

func (r request) embeds(what string) bool {
	return slices.ContainsFunc(r.URL.Query()["embed"], func(embed string) bool { return strings.HasSuffix(embed, what) })
}

// decode reads the body over what app has already.
func (r request) decode(app *App) error {
	if err := json.Unmarshal(r.body, app); err != nil {
		return &Refusal{Status: http.StatusBadRequest, Message: "Invalid JSON: " + err.Error()}
	}
	return nil
}

func (m *Marathon) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /v2/info", route(m, m.infoLocked))
	mux.Handle("GET /v2/apps", route(m, m.appsLocked))
	mux.Handle("POST /v2/apps", route(m, m.createLocked))
	mux.Handle("GET /v2/apps/{path...}", route(m, m.oneAppLocked))
	mux.Handle("PUT /v2/apps/{path...}", route(m, m.changeLocked))
	mux.Handle("PATCH /v2/apps/{path...}", route(m, m.changeLocked))
	mux.Handle("DELETE /v2/apps/{path...}", route(m, m.deleteLocked))
	mux.Handle("GET /v2/tasks", route(m, m.allTasksLocked))
	mux.Handle("GET /v2/deployments", route(m, m.deploymentsLocked))
	mux.Handle("GET /v2/queue", route(m, m.queueLocked))
	mux.Handle("GET /v2/pods/::status", route(m, m.podsLocked))
	mux.Handle("DELETE /v2/pods/{path...}", route(m, m.killPodInstanceLocked))
	var api http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); m.options.Credential != "" && user+":"+password != m.options.Credential {
			w.Header().Set("WWW-Authenticate", `Basic realm="Mesosphere"`)
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		// An ID begins with a slash, which clients may keep.
		r.URL.Path, r.URL.RawPath = strings.ReplaceAll(r.URL.Path, "//", "/"), ""
		mux.ServeHTTP(w, r)
	})
	if m.options.Wrap != nil {
		api = m.options.Wrap(api)
	}
	return api
}

// route serves what answer returns, which it calls under the lock.
func route[T any](m *Marathon, answer func(request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		var reply T
		m.locked(func() { reply, err = answer(request{r, body}) })
		w.Header().Set("Content-Type", "application/json")
		if refusal, refused := errors.AsType[*Refusal](err); refused {
			w.WriteHeader(refusal.Status)
			_ = json.NewEncoder(w).Encode(refusal)
			return
		}
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusCreated)
		}
		_ = json.NewEncoder(w).Encode(reply) // the client may have gone
	}
}

// A result is the answer to a change: a deployment, or the task that was killed.
type result struct {
	DeploymentID string    `json:"deploymentId,omitempty"`
	Version      string    `json:"version,omitempty"`
	Task         *taskView `json:"task,omitempty"`
}

func resultOf(d *deployment, err error) (result, error) {
	if err != nil {
		return result{}, err
	}
	return result{DeploymentID: d.id, Version: timestamp(d.version)}, nil
}

func (m *Marathon) createLocked(r request) (*appView, error) {
	app := App{Instances: 1}
	if err := r.decode(&app); err != nil {
		return nil, err
	}
	if m.services[absolute(app.ID)] != nil {
		return nil, &Refusal{Status: http.StatusConflict, Message: "An app with id [" + absolute(app.ID) + "] already exists."}
	}
	d, err := m.deployLocked(app, nil, r.flag("force"))
	if err != nil {
		return nil, err
	}
	return m.appViewLocked(d.service, r), nil
}

// changeLocked changes the fields that the body has. Only PUT creates an app.
func (m *Marathon) changeLocked(r request) (result, error) {
	app := App{Instances: 1}
	s, err := m.plainAppLocked(r.PathValue("path"))
	if err != nil && r.Method == http.MethodPatch {
		return result{}, err
	} else if err == nil {
		// The copy shares no map or slice with the definition that instances have.
		present, _ := json.Marshal(s.App)
		_ = json.Unmarshal(present, &app)
	}
	if err := r.decode(&app); err != nil {
		return result{}, err
	}
	app.ID = r.PathValue("path")
	return resultOf(m.deployLocked(app, nil, r.flag("force")))
}

// plainAppLocked finds an app that is not a pod.
func (m *Marathon) plainAppLocked(id string) (*service, error) {
	s, err := m.appLocked(id)
	if err == nil && s.Pod != "" {
		return nil, missing(id)
	}
	return s, err
}

// deleteLocked removes an app, or kills one of its tasks. A task's ID stands for its instance, even after a relaunch.
func (m *Marathon) deleteLocked(r request) (result, error) {
	id, taskID, ofTask := strings.Cut(r.PathValue("path"), "/tasks/")
	s, err := m.plainAppLocked(id)
	if err != nil {
		return result{}, err
	}
	if !ofTask {
		return resultOf(m.removeLocked(s, r.flag("force") || !r.URL.Query().Has("force")))
	}
	i := s.instanceOf(taskID)
	gone := i == nil || i.queued()
	switch app := s.App; {
	case r.flag("scale") && (gone || i.task.state == mesos.TASK_KILLING):
		return resultOf(m.deployLocked(app, nil, r.flag("force")))
	case r.flag("scale"):
		app.Instances = max(app.Instances-1, 0)
		return resultOf(m.deployLocked(app, i, r.flag("force")))
	case gone:
		return result{}, &Refusal{Status: http.StatusNotFound, Message: "Task '" + taskID + "' does not exist"}
	}
	i.task.doomed = true
	return result{Task: i.taskView()}, nil
}

// killPodInstanceLocked kills an instance's task, which is then relaunched. There is no way to lower the count with it.
func (m *Marathon) killPodInstanceLocked(r request) (*podInstanceView, error) {
	id, instanceID, _ := strings.Cut(r.PathValue("path"), "::instances/")
	if s, err := m.appLocked(id); err == nil && s.Pod != "" {
		if i := s.instanceOf(instanceID); i != nil && !i.queued() {
			i.task.doomed = true
			return i.podInstanceView(), nil
		}
	}
	return nil, &Refusal{Status: http.StatusNotFound, Message: "Task '" + instanceID + "' does not exist"}
}
