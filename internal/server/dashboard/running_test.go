//go:build browser

package dashboard_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// carryOut confirms the plan of the form that is open, once it has the texts, and waits for the operation to succeed.
func (b *tab) carryOut(texts ...string) {
	b.t.Helper()
	b.click("Show the plan")
	b.shows("dialog [aria-label='The plan']", texts...)
	b.click("Confirm")
	b.until("!$('dialog').open")
	b.shows(".heading", "succeeded")
}

func TestASubclusterIsCreatedGrowsWithDemandAndIsResizedAndDeleted(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	b.expect("status of 412")
	b.logIn(demo.url, demo.admin)
	b.click("Sub-clusters")
	b.looksRight("subclusters")
	b.click("Create…")
	b.fill("Name", "etl")
	b.choose("Members", "Elastic, by demand")
	b.fill("Max", "1")
	b.fill("Role", "batch")
	b.fill("Attributes", "team=data")
	b.click("Show the plan")
	b.shows("dialog [role=alert]", `"etl" exists already`)
	b.fill("Name", "batch")
	b.looksRight("create")
	b.carryOut("Sub-cluster batch", "No node moves.")

	b.visit("#/subclusters/batch")
	b.shows(".facts", "elastic, 0 to 1", "team=data")
	demo.attrctl("subcluster", "demand", "batch", "--cpus", "3", "--mem", "2048")
	b.shows(".facts", "1 of 1 node", "3 CPUs, 2 GB memory")
	b.shows(".legend", "in service1wanted1", "capacity4allocated", "waiting3", "waiting2")
	b.looksRight("subcluster-history")
	b.choose("The last", "7 days")
	b.until("location.hash.includes('window=7d')")
	b.shows(".legend", "in service1wanted1")

	b.click("Resize…")
	b.until("named('Max')?.value === '1'")
	b.choose("Members", "A fixed number")
	b.fill("Size", "2")
	b.carryOut("This changes 1 node", "joins batch", "tasks: keep")
	b.visit("#/subclusters/batch")
	b.shows(".facts", "2 of 2 nodes")
	b.click("Delete…")
	b.click("Keep")
	b.carryOut("This changes 2 nodes", "Deletesbatch", "leaves batch")
	if list := demo.attrctl("subcluster", "list"); strings.Contains(list, "batch") {
		t.Errorf("it is still there:\n%s", list)
	}
}

func TestNodesAreTakenOutOfServiceAndGivenRoles(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	has := func(node, text string) {
		t.Helper()
		if out := demo.attrctl("nodes", node); !strings.Contains(out, text) {
			t.Fatalf("want %q in:\n%s", text, out)
		}
	}
	b.logIn(demo.url+"/#/nodes/node4", demo.admin)
	b.click("Role…")
	b.fill("Role", "web")
	b.fill("Only this much", "cpus:2;mem:1024")
	b.looksRight("role")
	b.carryOut("Reservations only", "mem(web):1024 MB")
	has("node4", "cpus(web):2")

	b.click("node4")
	b.click("Drain…")
	b.holds("named('Evict') && !named('Keep')")
	b.fill("Reason", "new disks")
	b.carryOut("drain")
	has("node4", "new disks")
	b.click("node4")
	b.until("named('Uncordon…') && !named('Cordon…')")
	b.click("Uncordon…")
	b.carryOut("uncordon")

	b.click("Fleet")
	b.click("Select node1")
	b.click("Select node2")
	b.click("Maintain…")
	b.fill("Hook", "flash"+kb.Enter)
	b.shows("dialog", `This runs the hook "flash" on 2 nodes`, "2 nodes would refuse it")
	b.looksRight("maintain")
	b.press(kb.Escape)
	b.click("Cordon…")
	b.holds("!named('Wait')")
	b.carryOut("This changes 2 nodes")
	b.click("Operations")
	b.shows("tr", "succeedednode1node2")
	b.fill("Node", "node2"+kb.Enter)
	b.until("$('tbody') && !$('tbody').textContent.includes('node4')")
}

func TestAPlanHasEveryWordOfTheCLIs(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	words := regexp.MustCompile(`[\w/*]+([.-][\w/*]+)*`)
	// These are the CLI's labels, and its last line.
	labels := strings.Fields("plan for attribute likewise nothing was a dry run has changed")
	compare := func(args ...string) {
		t.Helper()
		b.click("Show the plan")
		b.until("$('[aria-label=\"The plan\"]')")
		shown := words.FindAllString(strings.ToLower(eval[string](b, "$('dialog').innerText")), -1)
		printed := demo.attrctl(append(args, "--dry-run")...)
		for _, word := range words.FindAllString(strings.ToLower(strings.ReplaceAll(printed, "attrctl: warning:", "")), -1) {
			if !slices.Contains(shown, word) && !slices.Contains(labels, word) {
				t.Errorf("the page lacks %q of:\n%s\nIt has %s", word, printed, shown)
			}
		}
	}
	b.logIn(demo.url+"/#/nodes/node3", demo.admin)
	b.click("Drain…")
	b.click("Evict")
	compare("drain", "node3", "--tasks", "evict")
	b.shows("dialog", "takes every replica of 1 job")
	b.looksRight("drain-plan")

	b.visit("#/nodes/node2")
	b.click("Role…")
	b.fill("Role", "web")
	b.click("Move")
	compare("role", "node2", "web", "--tasks", "move")

	b.visit("#/subclusters/etl")
	b.click("Delete…")
	b.click("Evict")
	b.fill("Evict after", "5m")
	b.fill("Deadline", "1h")
	compare("subcluster", "delete", "etl", "--tasks", "evict", "--evict-after", "5m", "--deadline", "1h")
}

func TestAnAmendmentToEvictFirstNamesTheJobsThatItTakesDown(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	p := demo.proxy()
	// The service's one replica is on node3, beside a task that the change waits for.
	op := demo.attrctl("set", "node3", "rack=z", "--detach")
	b.logIn(p.url+"/#/operations/"+op, demo.admin)
	b.click("Amend…")
	b.click("Evict")
	b.click("Amend it")
	b.shows("dialog", "takes every replica of 1 job", `job "web"`, "node3")
	b.looksRight("amend-evict")
	if amend := "POST /v1/operations/" + op + "/amend"; len(p.seen(amend)) > len(p.seen(amend+"?dry_run=true")) {
		t.Fatal("it was amended before that was agreed")
	}
	b.click("Evict them")
	b.shows(".facts", "Task policyevict")
}

func TestACancelledOperationIsUndoneAndSaysSo(t *testing.T) {
	demo, b := startDemo(t), newTab(t)
	start := func(args ...string) string {
		lines := strings.Split(demo.attrctl(append(args, "--yes", "--detach")...), "\n")
		return lines[len(lines)-1]
	}
	// The freeze keeps each from starting on any node.
	demo.attrctl("freeze")
	retag, resize := start("set", "node4", "rack=z"), start("subcluster", "resize", "etl", "3")
	demo.attrctl("op", "cancel", retag)
	demo.attrctl("op", "cancel", resize)
	b.logIn(demo.url+"/#/operations/"+retag, demo.admin)
	b.shows("main", "cancelled", "changed no node, so there is nothing to undo")
	b.holds("!named('Undo…')")
	demo.attrctl("freeze", "--off")

	b.visit("#/subclusters/etl")
	b.click("Resume…")
	b.click("Show the plan")
	b.shows("dialog", "joins etl")

	b.visit("#/operations/" + resize)
	b.click("Undo…")
	b.carryOut("Sub-cluster etl")
	b.click(resize)
	b.shows("main", "cancelledundone", "It is undone by op-")
	b.holds("!named('Undo…')")
	b.looksRight("undone")
	b.click("Operations")
	b.shows("td", "cancelledundone")
}
