package minicluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/master"
)

// A StatusError is an answer from Mesos other than 2xx. Redirects are not followed.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("Mesos answered %d: %s", e.Status, e.Body) }

type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// post sends a v1 call in protobuf. The caller closes the response's body.
func (c *Cluster) post(ctx context.Context, url string, call message, streamID string) (*http.Response, error) {
	data, err := call.Marshal()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/x-protobuf"}, "Accept": {"application/x-protobuf"}}
	if streamID != "" {
		request.Header.Set("Mesos-Stream-Id", streamID)
	}
	return c.do(request)
}

func (c *Cluster) do(request *http.Request) (*http.Response, error) {
	// A connection that was kept would be found dead after each restart.
	request.Close = true
	if credential := c.options.Credential; credential != nil {
		request.SetBasicAuth(credential.Principal, credential.Secret)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return nil, &StatusError{response.StatusCode, string(body)}
	}
	return response, nil
}

func (c *Cluster) call(ctx context.Context, base string, call, reply message) error {
	response, err := c.post(ctx, base+"/api/v1", call, "")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return reply.Unmarshal(data)
}

// Call makes one operator call to the master. A refusal is a *StatusError.
func (c *Cluster) Call(ctx context.Context, call *master.Call) (*master.Response, error) {
	var response master.Response
	if err := c.call(ctx, c.MasterURL, call, &response); err != nil {
		return nil, fmt.Errorf("%s: %w", call.Type, err)
	}
	return &response, nil
}

// Agents lists the agents that are registered with the master.
func (c *Cluster) Agents(ctx context.Context) ([]master.Response_GetAgents_Agent, error) {
	response, err := c.Call(ctx, &master.Call{Type: master.Call_GET_AGENTS})
	return response.GetGetAgents().GetAgents(), err
}

// Call makes one operator call to the agent. A refusal is a *StatusError.
func (a *Agent) Call(ctx context.Context, call *agent.Call) (*agent.Response, error) {
	var response agent.Response
	if err := a.cluster.call(ctx, a.URL, call, &response); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", a.Name, call.Type, err)
	}
	return &response, nil
}
