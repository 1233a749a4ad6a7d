package ops

import "github.com/attrctl/attrctl/internal/control/auth"

// CheckUndo returns why an operation cannot be undone now, or nil.
func (s *Service) CheckUndo(by auth.Identity, id string) error {
	v := s.state.Snapshot()
	done, err := findOwn(v, by, id)
	if err == nil {
		_, err = reverse(v, by, done)
	}
	return err
}
