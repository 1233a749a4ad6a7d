package mesossim

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// A link is the connection between an agent and the master: JSON values, in
// order, each way. As with libprocess, either end sees at once that the other
// has died, and what is sent meanwhile, or on a nil link, is lost.
type link[In, Out any] struct {
	conn    io.ReadWriteCloser
	decoder *json.Decoder
}

const linkPath = "/master/link"

// toMaster is what an agent says. With no field set it answers a ping.
type toMaster struct {
	Register   *registration       `json:",omitempty"`
	Update     *statusUpdate       `json:",omitempty"`
	Exited     *mesos.ExecutorInfo `json:",omitempty"`
	Unregister bool                `json:",omitempty"`
}

// toAgent is what the master says. With no field set it is a ping.
type toAgent struct {
	Registered      *mesos.AgentID     `json:",omitempty"`
	Launch          *launch            `json:",omitempty"`
	Kill            *taskRef           `json:",omitempty"`
	Acknowledge     *taskRef           `json:",omitempty"`
	Checkpoint      *resourceState     `json:",omitempty"`
	Drain           *mesos.DrainConfig `json:",omitempty"`
	RemoveFramework *mesos.FrameworkID `json:",omitempty"`
	ResendUpdates   bool               `json:",omitempty"`
	Shutdown        string             `json:",omitempty"`
}

type registration struct {
	Info       mesos.AgentInfo // has an ID if the agent has registered before
	PID        string
	Total      []mesos.Resource
	Frameworks []mesos.FrameworkInfo
	Executors  []mesos.ExecutorInfo // without command executors, which the master never sees
	Tasks      []mesos.Task
}

type statusUpdate struct {
	Framework mesos.FrameworkID
	Status    mesos.TaskStatus // the oldest that is not acknowledged
	Latest    mesos.TaskState
}

type launch struct {
	Framework mesos.FrameworkInfo
	Task      mesos.TaskInfo
}

type taskRef struct {
	Framework mesos.FrameworkID
	Task      mesos.TaskID
	UUID      []byte
}

// resourceState is an agent's dynamic reservations and persistent volumes.
type resourceState struct{ Resources []mesos.Resource }

func dialLink(master string) (*link[toAgent, toMaster], error) {
	request, err := http.NewRequest(http.MethodGet, "http://"+master+linkPath, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"mesossim"}}
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	conn, upgraded := response.Body.(io.ReadWriteCloser)
	if !upgraded {
		response.Body.Close()
		return nil, fmt.Errorf("master answered %s", response.Status)
	}
	return &link[toAgent, toMaster]{conn, json.NewDecoder(conn)}, nil
}

func acceptLink(w http.ResponseWriter) (*link[toMaster, toAgent], error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: mesossim\r\n\r\n")
	return &link[toMaster, toAgent]{conn, json.NewDecoder(buffered)}, nil
}

func (l *link[In, Out]) send(m Out) {
	if l != nil {
		_ = json.NewEncoder(l.conn).Encode(m)
	}
}

func (l *link[In, Out]) receive() (m In, ok bool) {
	ok = l.decoder.Decode(&m) == nil
	return m, ok
}

func (l *link[In, Out]) close() {
	if l != nil {
		l.conn.Close()
	}
}
