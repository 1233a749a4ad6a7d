package fleet

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/internal/operation"
)

// A Budget is how many nodes may be changing at once.
type Budget struct {
	n       int
	percent bool
}

// DefaultBudget is a tenth of the nodes.
const DefaultBudget = "10%"

// ParseBudget reads a count or a percentage.
func ParseBudget(text string) (Budget, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || percent && n > 100 {
		return Budget{}, fmt.Errorf("max_unavailable is %q; want a count such as 3 or a percentage such as 10%%", text)
	}
	return Budget{n, percent}, nil
}

// Of returns the budget for a number of nodes. A percentage is rounded down,
// but never to nothing.
func (b Budget) Of(nodes int) int {
	if b.percent {
		return max(1, nodes*b.n/100)
	}
	return max(1, b.n)
}

// CheckOptions reports what is wrong with a request's task policy or budget.
func CheckOptions(o operation.Options) error {
	_, err := o.Policy()
	if err == nil && o.MaxUnavailable != "" {
		_, err = ParseBudget(o.MaxUnavailable)
	}
	return err
}
