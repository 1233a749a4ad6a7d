package daemon

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

// The media types of the v1 APIs.
const (
	mediaJSON     = "application/json"
	MediaProtobuf = "application/x-protobuf"
)

// A message is one of mesos-go's generated types.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// A Reply answers a call with a message, with text, or with its status alone.
type Reply struct {
	Status int
	Text   string
	body   message
}

// The replies that never vary.
var (
	ReplyOK        = Reply{Status: http.StatusOK}
	ReplyAccepted  = Reply{Status: http.StatusAccepted}
	ReplyForbidden = Reply{Status: http.StatusForbidden, Text: "403 Forbidden."}
)

// Answer is a 200 with a message.
func Answer(body message) Reply { return Reply{Status: http.StatusOK, body: body} }

// BadRequest is a 400 with text.
func BadRequest(format string, args ...any) Reply {
	return Reply{Status: http.StatusBadRequest, Text: fmt.Sprintf(format, args...)}
}

// Missing refuses a call that lacks a field.
func Missing(field string) Reply {
	return BadRequest("Failed to validate call: Expecting '%s' to be present", field)
}

// NotModelled refuses a call that only real Mesos takes.
func NotModelled(call fmt.Stringer) Reply {
	if call.String() == "UNKNOWN" {
		return Missing("type")
	}
	return Reply{Status: http.StatusNotImplemented, Text: "The Mesos stand-in does not model " + call.String()}
}

func (r Reply) Write(w http.ResponseWriter, media string) {
	data := []byte(r.Text)
	if r.body != nil {
		data = encode(r.body, media)
		w.Header().Set("Content-Type", media)
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write(data)
}

// ReadCall decodes a v1 call and returns the media type to answer in. When it
// is not ok, it has answered.
func ReadCall(w http.ResponseWriter, r *http.Request, call message) (media string, ok bool) {
	refuse := func(status int, text string) (string, bool) {
		Reply{Status: status, Text: text}.Write(w, "")
		return "", false
	}
	if r.Method != http.MethodPost {
		return refuse(http.StatusMethodNotAllowed, "Expecting one of { 'POST' }, but received '"+r.Method+"'")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return refuse(http.StatusBadRequest, err.Error())
	}
	switch r.Header.Get("Content-Type") {
	case "":
		return refuse(http.StatusBadRequest, "Expecting 'Content-Type' to be present")
	case MediaProtobuf:
		err = call.Unmarshal(body)
	case mediaJSON:
		err = json.Unmarshal(body, call)
	default:
		return refuse(http.StatusUnsupportedMediaType, "Expecting 'Content-Type' of "+mediaJSON+" or "+MediaProtobuf)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "Failed to parse body into Call protobuf: "+err.Error())
	}
	switch accept := r.Header.Get("Accept"); {
	case accept == "" || strings.Contains(accept, "/*") || strings.Contains(accept, mediaJSON):
		return mediaJSON, true
	case strings.Contains(accept, MediaProtobuf):
		return MediaProtobuf, true
	}
	return refuse(http.StatusNotAcceptable, "Expecting 'Accept' to allow '"+MediaProtobuf+"' or '"+mediaJSON+"'")
}

func encode(m message, media string) []byte {
	if media == mediaJSON {
		return MesosJSON(m)
	}
	return Must(m.Marshal())
}

var (
	laterNull = regexp.MustCompile(`,"\w+":null`)
	firstNull = regexp.MustCompile(`\{"\w+":null,?`)
)

// MesosJSON leaves out the nulls that mesos-go writes for empty lists. It works
// on the text, since decoding would lose the repeated keys of attributes.
func MesosJSON[T any](v T) []byte {
	return firstNull.ReplaceAll(laterNull.ReplaceAll(Must(json.Marshal(v)), nil), []byte("{"))
}

// WriteJSON answers one of the older endpoints.
func WriteJSON[T any](w http.ResponseWriter, v T) {
	w.Header().Set("Content-Type", mediaJSON)
	_, _ = w.Write(MesosJSON(v))
}
