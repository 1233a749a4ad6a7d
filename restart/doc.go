// Package restart changes the attributes, resources and roles of one Mesos
// agent while keeping its ID and its tasks.
//
// Mesos compares an agent's flags only with that agent's own checkpoint, so
// changing both while the agent is stopped (a soft restart) changes anything.
// [Host.Run] plans such a change and carries it out
// as one journaled transaction:
//
//	plan, deactivate, settle tasks, [stop, write, start], confirm, [reserve], reactivate
//
// A change ends applied and confirmed by the master, or undone. One that a
// crash interrupts is taken up by the next Run.
package restart
