package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/attrctl/attrctl/internal/sim/marathonsim"
)

// The service may run on agents with the attribute web:yes. It starts on the
// fourth, which has no other task.
const (
	serviceID     = "/web"
	serviceFrom   = 3
	serviceWarmUp = 500 * time.Millisecond
)

func (d *demo) hasService() bool { return d.Agents > serviceFrom }

// serviceTo is where the tour moves it: the fifth agent, where it is alone and can be moved on from, or else the third.
func (d *demo) serviceTo() int {
	if d.Agents > 4 {
		return 4
	}
	return 2
}

// deploy starts an HTTP service of one replica.
func (d *demo) deploy(ctx context.Context, self []string) error {
	app := marathonsim.WebApp(serviceID, 1, serviceWarmUp, self...)
	app.Constraints = [][]string{{"web", "IS", "yes"}}
	return d.marathon.Deploy(ctx, app)
}

// moveService takes the service's node from under it, while a client sends it requests.
func (d *demo) moveService(ctx context.Context) error {
	from := nodeName(serviceFrom)
	fmt.Fprintf(d.out, "\n%s runs the only replica of an HTTP service, which needs web=yes. A client is sending it requests.\n", from)
	stop := d.marathon.Load(serviceID)
	err := d.show(ctx, "set "+from+" web- --tasks move --yes")
	traffic := stop()
	if err != nil {
		return err
	}
	tasks := d.marathon.Tasks(serviceID)
	if len(traffic.Failures) > 0 || len(tasks) != 1 {
		return errors.Join(append(traffic.Failures, fmt.Errorf("the service was not moved cleanly; its tasks are %+v", tasks))...)
	}
	fmt.Fprintf(d.out, "\nThe service now runs on %s. All %d requests succeeded, since the new replica was healthy before the old one stopped.\n",
		tasks[0].Host, traffic.Requests)
	return nil
}
