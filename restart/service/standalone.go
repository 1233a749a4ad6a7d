package service

import "context"

// standalone is embedded in a manager whose stop takes no other service with it.
type standalone struct{}

// Dependents returns none.
func (standalone) Dependents(context.Context) ([]string, error) { return nil, nil }

// StartDependents has none to start.
func (standalone) StartDependents(context.Context, []string) error { return nil }
