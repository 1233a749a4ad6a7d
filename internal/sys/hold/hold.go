// Package hold keeps the exits of processes from their parents for a while.
//
// A parent cannot reap a traced child until the tracer lets go. The tracer is a
// process of its own, so that it outlasts whoever started it. It lives on a
// lease, which is a file, and exits once that is removed or has not been renewed
// within its limit. However it ends, the kernel lets go of all that it traced.
package hold

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// leasePoll is how often a holder looks at its lease.
const leasePoll = 5 * time.Millisecond

// A Lease is the path of the file on which holders live.
type Lease string

// Release ends every hold on the lease, and returns once the holders have gone.
func (l Lease) Release(ctx context.Context) error {
	// The holders share a lock on the file. Under another name it is no lease to
	// them, and can still be waited on.
	ended := string(l) + ".ended"
	if err := os.Rename(string(l), ended); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	lock := flock.New(ended)
	_, err := lock.TryLockContext(ctx, time.Millisecond)
	return errors.Join(err, lock.Close(), os.Remove(ended))
}
