package executors

import (
	"math"
	"os"
	"testing"
)

func TestAHealthCheckThatHasJustEndedIsNotTakenForTheTask(t *testing.T) {
	const executor, check = 1, math.MaxInt32 // no process has so high a number
	processes := &table{children: map[int][]int{executor: {check, os.Getpid()}}}
	if got := processes.oldestChild(executor); got != os.Getpid() {
		t.Errorf("process %d was taken for the task", got)
	}
}
