// Package compat tests that today's programs open what the released ones stored, and
// work beside them. The tests use only the built programs, their API and their files.
//
// The fixtures were written by the programs of commit cb23ef6, on the stand-in for Mesos
// in /tmp/fleet. Each nodeagent was killed at a chosen step, and then the server was.
// Fixtures are never regenerated or edited: a test that fails has found data or a program
// that an upgrade would break. A later release adds fixtures of its own.
//
// testdata/cb23ef6.zip holds:
//
//	server/           the data directory, with the store and the stats history
//	backup.json.gz    a backup of that store
//	answers/          what the released server answered from each, with no master or node
//	hosts/NAME/       a host's attributes, checkpoint and nodeagent's state directory
//	before/NAME/      the first two before the change, where the agent was left stopped
//	requests.json     one nodeagent's requests, from its enrolment to the end of a retag
//	operations.json   the operations' IDs, by the labels that the tests use
//	tokens.json       the tokens, by name; they are of no use elsewhere
//
// Beside it are the plans that the released nodeagent sent to a gate, and the released
// manual's gate.
//
// The tests behind the build tag "long" build that commit from the repository's history.
package compat
