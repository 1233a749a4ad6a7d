package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
)

const readerCommand = "e2e-reader"

// A reader is an operator's client of a simulated fleet.
type reader struct {
	Server, Token string
	Trust         tlsconf.Client
	Nodes         int
}

func simulatedName(i int) string { return fmt.Sprintf("node%05d.dc1.example", i) }

// runReader takes a reader on its input, and prints how long each of 1,000 reads
// of a node, 200 selector queries and 100 reads of the status took. They are spread over 20 s.
func runReader() error {
	const reads, lasting = 1000, 20 * time.Second
	var r reader
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil {
		return err
	}
	client, err := api.NewClient([]string{r.Server}, r.Token, r.Trust)
	took := map[string][]time.Duration{}
	timed := func(what, path string) error {
		began := time.Now()
		body, err := client.Open(context.Background(), http.MethodGet, path, nil, nil)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(io.Discard, body)
		took[what] = append(took[what], time.Since(began))
		return err
	}
	for i, began := 0, time.Now(); i < reads && err == nil; i++ {
		time.Sleep(time.Until(began.Add(lasting * time.Duration(i) / reads)))
		if err = timed("node", "/v1/nodes/"+simulatedName(i*7919%r.Nodes)); err == nil && i%5 == 0 {
			err = timed("selector", fmt.Sprint("/v1/nodes?selector=os=linux,slice=s", i/5%10)) // a tenth of the fleet
		}
		if err == nil && i%10 == 2 {
			err = timed("status", "/v1/status")
		}
	}
	return cmp.Or(err, json.NewEncoder(os.Stdout).Encode(took))
}
