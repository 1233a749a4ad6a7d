// Package e2e tests the built programs as users run them. The suite runs on the
// Mesos stand-in, or on real Mesos when MESOS_BIN names a directory of its programs.
// The build tag long adds the faults, the rarer cases and the manual's commands.
package e2e
