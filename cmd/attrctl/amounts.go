package main

import (
	"math"
	"strconv"
)

// number writes an amount in the thousandths that Mesos counts in.
func number(amount float64) string {
	return strconv.FormatFloat(math.Round(amount*1000)/1000, 'f', -1, 64)
}

// memory writes Mesos's megabytes with a unit.
func memory(mb float64) string {
	if mb < 1024 {
		return number(math.Round(mb)) + "M"
	}
	return number(math.Round(mb/102.4)/10) + "G"
}
