// Package e2e tests the built programs as users run them. The suite runs on the
// Mesos stand-in, or on real Mesos when MESOS_BIN names a folder of its programs.
package e2e
