// Package textfile reads the small files that people write for us, whichever
// editor saved them.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limit is the size of the largest file that Read accepts.
const Limit = 4 << 20

// Read returns a file as UTF-8, honouring and dropping any byte order mark.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return ReadFrom(path, f)
}

// ReadFrom is Read for a stream. name is for errors.
func ReadFrom(name string, r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), Limit+1))
	if err != nil {
		return "", err
	}
	if len(text) > Limit {
		return "", fmt.Errorf("%s is larger than %d MiB", name, Limit>>20)
	}
	return string(text), nil
}

// Token returns the one word in a file. No error repeats what the file holds.
func Token(path string) (string, error) {
	text, err := Read(path)
	if err != nil {
		return "", err
	}
	words := strings.Fields(text)
	if len(words) != 1 {
		return "", fmt.Errorf("%s holds %d words; want a token and nothing else", path, len(words))
	}
	return words[0], nil
}
