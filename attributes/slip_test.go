package attributes

import (
	"fmt"
	"strings"
	"testing"
)

func TestAValueThatLooksLikeASlipGetsAWarning(t *testing.T) {
	for arg, want := range map[string]string{
		"rack=c,ssd=true": "one attribute", "rack=c ssd=true": "one attribute", "rack=c,ssd:true": "one attribute",
		`rack="c"`: "quotes", "rack='c'": "quotes", "rack=“c”": "quotes", `"rack"=c`: "quotes",
		"rack=c,": "comma", "rack,ssd=true": "comma", "rack==c": "second =",
		"zones=a,b": "", "keys=[1-5,9-12]": "", "url=http://x/y?a=1,b=2": "", "key=YWJj==": "", "owner=o'neil": "",
	} {
		patch, _ := ParsePatch([]string{arg})
		warnings, err := patch.Check()
		if err != nil || (want == "") != (len(warnings) == 0) || !strings.Contains(fmt.Sprint(warnings), want) {
			t.Errorf("%s: got %q, %v; want %q", arg, warnings, err, want)
		}
	}
}
