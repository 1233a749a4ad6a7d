package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestWriteOutwaitsAReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "attributes")
		reader, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Second, func() { reader.Close() })
		if err := Write(path, []byte("rack:b"), 0o644); err != nil {
			t.Error(err)
		}
	})
}
