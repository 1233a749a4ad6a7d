package mesossim

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	mediaJSON     = "application/json"
	mediaProtobuf = "application/x-protobuf"
)

// A message is one of mesos-go's generated types.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// A reply answers a call with a message, with text, or with its status alone.
type reply struct {
	status int
	text   string
	body   message
}

var (
	replyOK        = reply{status: http.StatusOK}
	replyAccepted  = reply{status: http.StatusAccepted}
	replyForbidden = reply{status: http.StatusForbidden, text: "403 Forbidden."}
)

func answer(body message) reply { return reply{status: http.StatusOK, body: body} }

func badRequest(format string, args ...any) reply {
	return reply{status: http.StatusBadRequest, text: fmt.Sprintf(format, args...)}
}

func missing(field string) reply {
	return badRequest("Failed to validate call: Expecting '%s' to be present", field)
}

func notModelled(call fmt.Stringer) reply {
	if call.String() == "UNKNOWN" {
		return missing("type")
	}
	return reply{status: http.StatusNotImplemented, text: "The Mesos stand-in does not model " + call.String()}
}

func (r reply) write(w http.ResponseWriter, media string) {
	data := []byte(r.text)
	if r.body != nil {
		data = encode(r.body, media)
		w.Header().Set("Content-Type", media)
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(data)
}

// readCall decodes a v1 call and returns the media type to answer in. When it
// is not ok, it has answered.
func readCall(w http.ResponseWriter, r *http.Request, call message) (media string, ok bool) {
	refuse := func(status int, text string) (string, bool) {
		reply{status: status, text: text}.write(w, "")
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
	case mediaProtobuf:
		err = call.Unmarshal(body)
	case mediaJSON:
		err = json.Unmarshal(body, call)
	default:
		return refuse(http.StatusUnsupportedMediaType, "Expecting 'Content-Type' of "+mediaJSON+" or "+mediaProtobuf)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "Failed to parse body into Call protobuf: "+err.Error())
	}
	switch accept := r.Header.Get("Accept"); {
	case accept == "" || strings.Contains(accept, "/*") || strings.Contains(accept, mediaJSON):
		return mediaJSON, true
	case strings.Contains(accept, mediaProtobuf):
		return mediaProtobuf, true
	}
	return refuse(http.StatusNotAcceptable, "Expecting 'Accept' to allow '"+mediaProtobuf+"' or '"+mediaJSON+"'")
}

func encode(m message, media string) []byte {
	if media == mediaJSON {
		return mesosJSON(m)
	}
	return must(m.Marshal())
}

var (
	laterNull = regexp.MustCompile(`,"\w+":null`)
	firstNull = regexp.MustCompile(`\{"\w+":null,?`)
)

// mesosJSON leaves out the nulls that mesos-go writes for empty lists. It works
// on the text, since decoding would lose the repeated keys of attributes.
func mesosJSON[T any](v T) []byte {
	return firstNull.ReplaceAll(laterNull.ReplaceAll(must(json.Marshal(v)), nil), []byte("{"))
}

func writeJSON[T any](w http.ResponseWriter, v T) {
	w.Header().Set("Content-Type", mediaJSON)
	_, _ = w.Write(mesosJSON(v))
}

// must is for conversions of values that were checked on their way in.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// after runs f under a lock once d has passed.
func after(d time.Duration, owner *sync.Mutex, f func()) {
	time.AfterFunc(d, func() {
		owner.Lock()
		defer owner.Unlock()
		f()
	})
}
