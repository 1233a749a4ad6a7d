package change

import "testing"

func TestJobOfGroupsTasksAsTheirFrameworksDo(t *testing.T) {
	const instance = ".instance-6f1b1e0c-58a5-11ea-9c2f-0242ac110002"
	for _, c := range []struct{ id, name, job string }{
		{"web-1", "web", "web"},
		{"12", "word count 12", "word count"},
		{"2", "word count 12", "word count 12"},
		{"east", "web east", "web east"},
		{"shop_web" + instance + "._app.1", "web.shop", "web.shop"},
		{"shop_cart" + instance + ".proxy.3", "proxy", "/shop/cart:proxy"},
		{"search" + instance + ".proxy", "proxy", "/search:proxy"},
	} {
		if got := JobOf("f", c.id, c.name); got != (Job{"f", c.job}) {
			t.Errorf("task %q named %q is of %+v, want job %q", c.id, c.name, got, c.job)
		}
	}
}
