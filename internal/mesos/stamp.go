package mesos

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
)

// A booksStamp changes whenever a running agent's resources do. They change only
// by a resource provider, or by a reservation or a volume, and the agent stores
// those on disk before it answers another request.
type booksStamp struct {
	// known is false if the agent's work directory cannot be seen from here.
	known     bool
	files     []fs.FileInfo
	providers string
}

func (a *Agent) stampBooks(ctx context.Context, flags map[string]string, agentID string) (booksStamp, error) {
	resp, err := a.call(ctx, &agent.Call{Type: agent.Call_GET_RESOURCE_PROVIDERS})
	if err != nil {
		return booksStamp{}, err
	}
	files, unseen := reservationFiles(cmp.Or(a.WorkDir, flags["work_dir"]), agentID)
	return booksStamp{known: unseen == nil, files: files, providers: resp.GetGetResourceProviders().String()}, nil
}

// reservationFiles opens none of them: on Windows that would fail the agent's next
// rename, and the agent would exit.
func reservationFiles(workDir, agentID string) ([]fs.FileInfo, error) {
	// The files of another agent would never change. One with no ID yet has no
	// directory to be known by, but takes no reservations either.
	if _, err := os.Stat(filepath.Join(workDir, "meta", "slaves", agentID)); err != nil && agentID != "" {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(workDir, "meta", "resources"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []fs.FileInfo
	for _, e := range entries {
		// The others there are temporary, or change with the status of each operation too.
		if strings.HasPrefix(e.Name(), "resources.") {
			info, err := e.Info()
			if err != nil {
				return nil, err
			}
			files = append(files, info)
		}
	}
	return files, nil
}

func (s booksStamp) equal(other booksStamp) bool {
	return s.known && other.known && s.providers == other.providers &&
		slices.EqualFunc(s.files, other.files, func(a, b fs.FileInfo) bool {
			return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
		})
}
