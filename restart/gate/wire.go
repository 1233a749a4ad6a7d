package gate

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// The protocol is one call that carries JSON both ways in a BytesValue. So a
// plan has one encoding, that of the REST API, and either side may add fields.
const (
	serviceName = "attrctl.gate.v1.Gate"
	methodName  = "Review"
	pluginName  = "gate"
	// timeoutVariable tells the program how long its host will wait.
	timeoutVariable = "ATTRCTL_GATE_TIMEOUT"
)

var handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "ATTRCTL_PLUGIN", MagicCookieValue: pluginName}

type reply struct {
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
}

// service is both ends of the protocol. The host's has no reviewer.
type service struct {
	plugin.NetRPCUnsupportedPlugin
	reviewer Reviewer
}

func (s service) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		Methods:     []grpc.MethodDesc{{MethodName: methodName, Handler: s.handle}},
	}, nil)
	return nil
}

//nolint:revive // gRPC fixes the order of the arguments.
func (s service) handle(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	var in wrapperspb.BytesValue
	if err := decode(&in); err != nil {
		return nil, err
	}
	var r Request
	if err := json.Unmarshal(in.Value, &r); err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	a := s.reviewer.Review(ctx, r)
	out, err := json.Marshal(reply{a.verdict, a.reason})
	return wrapperspb.Bytes(out), err
}

func (service) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

// call starts the program and returns its reply.
func call(ctx context.Context, client *plugin.Client, request []byte) ([]byte, error) {
	protocol, err := client.Client()
	if err != nil {
		return nil, err
	}
	conn, err := protocol.Dispense(pluginName)
	if err != nil {
		return nil, err
	}
	var out wrapperspb.BytesValue
	err = conn.(*grpc.ClientConn).Invoke(ctx, "/"+serviceName+"/"+methodName, wrapperspb.Bytes(request), &out)
	return out.Value, err
}

func decodeReply(data []byte) (Answer, error) {
	var r reply
	if json.Unmarshal(data, &r) != nil || r.Verdict != allow && r.Verdict != delay && r.Verdict != refuse {
		return Answer{}, fmt.Errorf("answered %s; want a verdict of allow, delay or refuse", brief(string(data)))
	}
	return Answer{r.Verdict, brief(r.Reason)}, nil
}
