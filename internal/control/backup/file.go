// Package backup writes a store to a file, and a file to a store of either kind.
package backup

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/store"
)

// Path is the route that serves a backup.
const Path = "/v1/backup"

const (
	// version rises with any change to the file that an older attrctl would misread.
	version = 1
	// maxSize bounds a backup once it is unpacked.
	maxSize = 1 << 30
)

// A Backup is a store at one moment.
type Backup struct {
	Taken   time.Time
	Records []store.Record
}

// A file is gzipped JSON. gzip's length and checksum show up one that is cut short or changed.
type file struct {
	Version int       `json:"attrctl_backup"`
	Taken   time.Time `json:"taken"`
	Records []record  `json:"records"`
}

type record struct {
	Kind  string          `json:"kind"`
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// Take returns the file for what a store holds now.
func Take(s store.Store) ([]byte, error) {
	records, err := s.Load()
	if err != nil {
		return nil, fmt.Errorf("read store: %w", err)
	} else if len(records) == 0 {
		return nil, errors.New("the store is empty; check its path")
	}
	f := file{Version: version, Taken: time.Now().UTC()}
	for _, r := range records {
		f.Records = append(f.Records, record{r.Kind, r.Name, r.Value})
	}
	slices.SortFunc(f.Records, func(a, b record) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	var out bytes.Buffer
	packer := gzip.NewWriter(&out)
	if err := errors.Join(json.NewEncoder(packer).Encode(f), packer.Close()); err != nil {
		return nil, fmt.Errorf("the store holds a damaged record: %w", err)
	}
	return out.Bytes(), nil
}

// Read checks a file to its end.
func Read(from io.Reader) (Backup, error) {
	unpacker, err := gzip.NewReader(from)
	if err != nil {
		return Backup{}, fmt.Errorf("not the gzipped file that `attrctl backup` writes (%w)", err)
	}
	data, err := io.ReadAll(io.LimitReader(unpacker, maxSize+1))
	if err != nil {
		return Backup{}, fmt.Errorf("the backup is cut short or damaged (%w); use another copy", err)
	} else if len(data) > maxSize {
		return Backup{}, fmt.Errorf("the backup unpacks to more than %d MiB", maxSize>>20)
	}
	// A field of the wrong type, as a newer file may have, leaves the others decoded.
	var f file
	switch err := json.Unmarshal(data, &f); {
	case f.Version > version:
		return Backup{}, fmt.Errorf("written by a newer attrctl (format %d; this one reads up to %d); restore it with that release", f.Version, version)
	case err != nil || f.Version < 1 || len(f.Records) == 0:
		return Backup{}, errors.New("gzipped, but not a file that `attrctl backup` wrote")
	}
	b := Backup{Taken: f.Taken}
	for _, r := range f.Records {
		b.Records = append(b.Records, store.Record{Kind: r.Kind, Name: r.Name, Value: r.Value})
	}
	return b, nil
}
