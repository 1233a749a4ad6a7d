//go:build !linux

package follow

type watch int32

// A notifier never sets a watch here, so folders never doze. Both kqueue and
// Windows would need handles kept open in the job's folders.
type notifier struct{}

func (notifier) add(string) (watch, bool) { return 0, false }
func (notifier) remove(watch)             {}
func (notifier) fired() []watch           { return nil }
func (notifier) close()                   {}
