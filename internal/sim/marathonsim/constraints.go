package marathonsim

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// A constraint is in the form that pods have.
type constraint struct {
	Field    string `json:"fieldName"`
	Operator string `json:"operator"`
	Value    string `json:"value,omitempty"`
}

func constraintOf(words []string) constraint {
	return constraint{words[0], words[1], strings.Join(words[2:], "")}
}

// A place is an agent as one offer showed it. An instance keeps its place, whatever becomes of the agent's attributes.
type place struct {
	agentID, ip string
	// fields are what constraints can name.
	fields map[string]string
}

func (p *place) hostname() string { return p.fields["hostname"] }

func placeOf(offer *mesos.Offer) *place {
	address := offer.GetURL().GetAddress()
	p := &place{agentID: offer.AgentID.Value, ip: address.GetIP(), fields: map[string]string{}}
	for _, a := range slices.Backward(offer.Attributes) {
		p.fields[a.Name] = attributeText(a)
	}
	p.fields["hostname"], p.fields["@hostname"] = offer.Hostname, offer.Hostname
	if domain := offer.GetDomain().GetFaultDomain(); domain != nil {
		p.fields["@region"], p.fields["@zone"] = domain.Region.Name, domain.Zone.Name
	}
	return p
}

func attributeText(a mesos.Attribute) string {
	switch a.Type {
	case mesos.SCALAR:
		return decimal(a.Scalar.Value)
	case mesos.RANGES:
		var spans []string
		for _, r := range mesos.Ranges(a.Ranges.Range).Clone().Sort() {
			spans = append(spans, strconv.FormatUint(r.Begin, 10)+"-"+strconv.FormatUint(r.End, 10))
		}
		return "[" + strings.Join(spans, ",") + "]"
	default:
		return a.GetText().GetValue()
	}
}

// decimal is Java's format "0.###".
func decimal(number float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(number, 'f', 3, 64), "0"), ".")
}

var plainNumber = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

// allows reports whether one more instance may go to p, beside those that are placed.
func (c constraint) allows(p *place, placed []*place) bool {
	value, present := p.fields[c.Field]
	if !present {
		return c.Operator == "UNLIKE"
	}
	groups := c.groups(placed)
	limit, _ := strconv.Atoi(c.Value)
	switch c.Operator {
	case "IS":
		if number, err := strconv.ParseFloat(c.Value, 64); err == nil && plainNumber.MatchString(c.Value) {
			return value == decimal(number)
		}
		return value == c.Value
	case "CLUSTER":
		if c.Value == "" {
			return len(placed) == 0 || placed[0].fields[c.Field] == value
		}
		return value == c.Value
	case "LIKE", "UNLIKE":
		matched, _ := regexp.MatchString("^(?:"+c.Value+")$", value)
		return matched == (c.Operator == "LIKE")
	case "UNIQUE":
		return groups[value] == 0
	case "MAX_PER":
		return groups[value] == 0 || groups[value] < limit
	case "GROUP_BY":
		return groups[value] == 0 || len(groups) >= limit && groups[value] == slices.Min(slices.Collect(maps.Values(groups)))
	}
	return false
}

// groups counts places by their value of the field.
func (c constraint) groups(placed []*place) map[string]int {
	groups := map[string]int{}
	for _, p := range placed {
		groups[p.fields[c.Field]]++
	}
	return groups
}
