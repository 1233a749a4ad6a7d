// Window is a gate for nodeagent. It holds restarts and evictions until a weekly
// time window opens, and refuses to evict the tasks of protected frameworks.
//
//	window -days sat,sun -from 22:00 -to 06:00 -zone Europe/Berlin -protect kafka,hdfs
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"

	_ "time/tzdata"

	"github.com/attrctl/attrctl/restart/gate"
)

// Windows has no zone files.

func main() {
	log.SetFlags(0)
	p, err := parse(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		// nodeagent shows the last line of standard error to the operator.
		log.Fatal(err)
	}
	gate.Serve(p)
}

type policy struct {
	window    window
	protected []string
}

func (p policy) Review(_ context.Context, r gate.Request) gate.Answer {
	return p.decide(r.Change, time.Now())
}

func (p policy) decide(c change.Change, now time.Time) gate.Answer {
	for _, t := range c.Tasks {
		if t.Action == change.Evict && slices.Contains(p.protected, t.Framework) {
			return gate.Refuse(fmt.Sprintf("%q of %q may not be evicted; move it first, or pass --tasks wait", t.ID, t.Framework))
		}
	}
	disruptive := c.Evicts() || c.Method.Restarts() || c.Method == change.RunHook
	if disruptive && !p.window.holds(now) {
		return gate.Delay("restarts and evictions wait for " + p.window.String())
	}
	return gate.Allow()
}

func parse(args []string, usage io.Writer) (p policy, err error) {
	flags := flag.NewFlagSet("window", flag.ContinueOnError)
	flags.SetOutput(usage)
	days := flags.String("days", "mon,tue,wed,thu,fri,sat,sun", "the `days` on which the window opens")
	from := flags.String("from", "00:00", "the `time` at which it opens")
	to := flags.String("to", "00:00", "the `time` at which it closes, on the next day unless later than -from")
	zone := flags.String("zone", "Local", "the time `zone`, such as Europe/Berlin")
	protect := flags.String("protect", "", "the `frameworks`, by name, whose tasks are never evicted")
	if err := flags.Parse(args); err != nil {
		return p, err
	}
	if flags.NArg() > 0 {
		return p, fmt.Errorf("unexpected argument %q; join a list with commas, and quote it in YAML", flags.Arg(0))
	}
	p.protected = split(*protect)
	p.window, err = parseWindow(split(*days), *from, *to, *zone)
	return p, err
}

func split(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
