package textfile

import (
	"cmp"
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
	d := strictDecoder(text)
	if err := d.Decode(into); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is empty", path)
	} else if err != nil {
		return explain(path, text, err)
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

// A Document is one of a YAML stream's: as decoded, and as written.
type Document[T any] struct {
	Value T
	Node  *yaml.Node
}

// ParseYAML returns the documents in text that are not empty. A key that T lacks is an error. name is for errors.
func ParseYAML[T any](name, text string) (documents []Document[T], err error) {
	// A node's own Decode lets unknown keys through.
	values, nodes := strictDecoder(text), strictDecoder(text)
	for {
		var value T
		var node yaml.Node
		switch err := cmp.Or(values.Decode(&value), nodes.Decode(&node)); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, explain(name, text, err)
		case node.Content[0].Tag != "!!null":
			documents = append(documents, Document[T]{value, node.Content[0]})
		}
	}
}

func strictDecoder(text string) *yaml.Decoder {
	d := yaml.NewDecoder(strings.NewReader(text))
	d.KnownFields(true)
	return d
}

// explain puts a decoder's error in the terms of the file.
func explain(name, text string, err error) error {
	if mistyped, ok := errors.AsType[*yaml.TypeError](err); ok {
		return fmt.Errorf("%s: %s", name, unknownField.ReplaceAllString(strings.Join(mistyped.Errors, "; "), `unknown key "$1"`))
	}
	if strings.ContainsAny(text, "\t\u00a0") {
		return fmt.Errorf("%s: %w; the file has tabs or no-break spaces, where YAML may need plain spaces", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
