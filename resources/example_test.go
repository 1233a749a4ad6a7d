package resources_test

import (
	"fmt"
	"log"

	"github.com/attrctl/attrctl/resources"
)

func Example() {
	total, err := resources.Parse("cpus:4;ports:[31000-32000]", "*")
	if err != nil {
		log.Fatal(err)
	}
	part, err := resources.Parse("cpus:1.5;ports:[31000-31099]", "*")
	if err != nil {
		log.Fatal(err)
	}
	next := total.Minus(part).Plus(part.Reserved(resources.Reservation{Role: "web"}))
	fmt.Println(next)
	fmt.Println(next.Flag(false))
	// Output:
	// cpus:2.5; ports:[31100-32000]; cpus(web):1.5; ports(web):[31000-31099]
	// cpus(*):2.5;ports(*):[31100-32000];cpus(web):1.5;ports(web):[31000-31099]
}
