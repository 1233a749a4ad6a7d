package words

import "testing"

func TestALongListIsCutShort(t *testing.T) {
	for most, want := range map[int]string{1: "a and 2 more", 2: "a, b and 1 more", 3: "a, b, c"} {
		if got := FirstFew([]string{"a", "b", "c"}, most, ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
