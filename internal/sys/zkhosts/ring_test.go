package zkhosts

import "testing"

func TestOnlyAWholeRoundOfFailuresIsReported(t *testing.T) {
	var r Ring
	if err := r.Init([]string{"a", "b", "c"}); err != nil || r.Len() != 3 {
		t.Fatal(err, r.Len())
	}
	tried := ""
	for i := range 12 {
		server, allTried := r.Next()
		if allTried {
			tried += " pause "
		}
		if tried += server; i == 4 {
			r.Connected()
			tried += " connected "
		}
	}
	if want := "abc pause ab connected cab pause cab pause c"; tried != want {
		t.Errorf("got %q; want %q", tried, want)
	}
}
