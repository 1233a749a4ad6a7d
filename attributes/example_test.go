package attributes_test

import (
	"fmt"
	"log"

	"github.com/attrctl/attrctl/attributes"
)

func Example() {
	current, err := attributes.Parse("rack:a;old:1")
	if err != nil {
		log.Fatal(err)
	}
	patch := attributes.Patch{"rack": {"b"}, "old": nil, "kernel": {"5.10"}}
	warnings, err := patch.Check()
	if err != nil {
		log.Fatal(err)
	}
	next, err := current.Apply(patch)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(next)
	fmt.Println(attributes.Diff(current, next))
	fmt.Println(warnings[0])
	// Output:
	// rack:b;kernel:5.1
	// [+kernel=5.1 -old rack: a -> b]
	// kernel=5.10: Mesos reads this as a number, so frameworks will see 5.1; start it with a letter to keep it as text
}
