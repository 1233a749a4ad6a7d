package subcluster

import "github.com/attrctl/attrctl/change"

// ForeignTasks returns, by member, the tasks that are not a sub-cluster's own work.
func (s *Snapshot) ForeignTasks(name string) (map[string][]change.TaskKey, error) {
	if s.gone(s.all[name]) {
		return nil, errNoSubcluster(name)
	}
	foreign := map[string][]change.TaskKey{}
	for n := range s.view.Nodes() {
		if n.Spec.Membership.Subcluster != name {
			continue
		}
		for _, t := range s.tasksOn(&n.Profile) {
			if n.Host().IsForeign(t) {
				foreign[n.Name] = append(foreign[n.Name], change.TaskKey{FrameworkID: t.Job.Framework, ID: t.ID})
			}
		}
	}
	return foreign, nil
}
