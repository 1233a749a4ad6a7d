package rollout

import "sync"

// A lock guards the engine's memory. Its holder may let readers in while it waits
// for the store, so that they need not queue behind the commits of a rollout.
type lock struct {
	holder sync.Mutex
	memory sync.RWMutex
}

func (l *lock) Lock() {
	l.holder.Lock()
	l.memory.Lock()
}

func (l *lock) Unlock() {
	l.memory.Unlock()
	l.holder.Unlock()
}

// RLock is for a brief read that changes nothing, not even a cache. Readers get in
// after every holder, so long ones that overlap would starve the engine.
func (l *lock) RLock()   { l.memory.RLock() }
func (l *lock) RUnlock() { l.memory.RUnlock() }

// amidReaders lets readers in while the holder runs wait, which must change nothing either.
func (l *lock) amidReaders(wait func() error) error {
	l.memory.Unlock()
	defer l.memory.Lock()
	return wait()
}
