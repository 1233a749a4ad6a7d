// Package e2e tests the built programs as users run them. The suite runs on the
// Mesos stand-in, or on real Mesos when MESOS_BIN names a directory of its programs.
// Without the build tag long, it holds only the main jobs: retags, rollouts,
// sub-clusters, stats and the demo.
package e2e
