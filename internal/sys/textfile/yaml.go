package textfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// unknownField is how yaml.v3 speaks of a key, in terms of our Go types.
var unknownField = regexp.MustCompile(`field (.*?) not found in type [^\s;]+`)

// ReadYAML reads a file of one document. A key that into lacks is an error.
func ReadYAML[T any](path string, into *T) error {
	text, err := Read(path)
	if err != nil {
		return err
	}
	d := yaml.NewDecoder(strings.NewReader(text))
	d.KnownFields(true)
	var mistyped *yaml.TypeError
	switch err := d.Decode(into); {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s is empty", path)
	case errors.As(err, &mistyped):
		return fmt.Errorf("%s: %s", path, unknownField.ReplaceAllString(strings.Join(mistyped.Errors, "; "), `unknown key "$1"`))
	case err != nil && strings.ContainsAny(text, "\t\u00a0"):
		return fmt.Errorf("%s: %w; the file has tabs or no-break spaces, where YAML may need plain spaces", path, err)
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	}
	for {
		var next yaml.Node
		if err := d.Decode(&next); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || next.Content[0].Tag != "!!null" {
			return fmt.Errorf("%s holds more than one YAML document", path)
		}
	}
}
