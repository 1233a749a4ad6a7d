package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
)

// The limits on an error. Most of its text may come from the request.
const (
	maxFieldProblems = 10
	maxFieldText     = 256
	maxDetail        = 4 << 10
)

// huma's validator makes an error for each bad value, with a copy of the keys that
// lead to it, and cannot be told to stop. These bound that work before it begins.
const (
	maxBodyTokens = 500_000
	maxParentKey  = 128
)

// huma has one maker of errors for the whole process. Its own repeats the enclosing
// object for each unknown key.
func init() { huma.NewError = boundedError }

// boundedError lists the first few of errs, without the values that they are about.
func boundedError(status int, detail string, errs ...error) huma.StatusError {
	problem := newProblem(status, "", detail)
	if len(errs) > maxFieldProblems {
		problem.Detail += fmt.Sprintf(" (%d of %d errors are listed)", maxFieldProblems, len(errs))
		errs = errs[:maxFieldProblems]
	}
	for _, err := range errs {
		if err != nil {
			problem.Add(err)
		}
	}
	for i, e := range problem.Errors {
		problem.Errors[i] = &huma.ErrorDetail{Location: api.Clip(e.Location, maxFieldText), Message: api.Clip(e.Message, maxFieldText)}
	}
	return problem
}

// boundedFormats is JSON alone, read only if it is within the limits.
func boundedFormats() map[string]huma.Format {
	format := huma.DefaultJSONFormat
	format.Unmarshal = func(body []byte, into any) error {
		if err := checkShape(body); err != nil {
			return err
		}
		return json.Unmarshal(body, into)
	}
	return map[string]huma.Format{"application/json": format, "json": format}
}

// checkShape also refuses some errors of syntax. The decoder proper finds the rest.
func checkShape(body []byte) error {
	tokens := json.NewDecoder(bytes.NewReader(body))
	key := ""
	for n := 0; ; n++ {
		token, err := tokens.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case n == maxBodyTokens:
			return fmt.Errorf("the body has more than %d keys, values and brackets; split the request", maxBodyTokens)
		case len(key) > maxParentKey && (token == json.Delim('{') || token == json.Delim('[')):
			return fmt.Errorf("the name %.40q... is longer than %d bytes", key, maxParentKey)
		}
		key, _ = token.(string)
	}
}
