// Package textfile reads the small files that people write for us, whichever
// editor saved them.
package textfile

import (
	"fmt"
	"io"
	"os"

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
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), Limit+1))
	if err != nil {
		return "", err
	}
	if len(text) > Limit {
		return "", fmt.Errorf("%s is larger than %d MiB", path, Limit>>20)
	}
	return string(text), nil
}
