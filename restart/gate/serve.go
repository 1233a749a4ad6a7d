package gate

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
)

// Serve answers the host that launched this program. Call it from main, before
// printing anything to standard output. Run by hand, the program says that it
// is a plugin and exits.
func Serve(r Reviewer) {
	if limit, err := time.ParseDuration(os.Getenv(timeoutVariable)); err == nil {
		orphaned := make(chan os.Signal, 1)
		signal.Notify(orphaned, syscall.SIGTERM)
		go func() {
			// A host that lives kills us before either of these.
			select {
			case <-orphaned:
			case <-time.After(limit + time.Second):
			}
			killGroup(os.Getpid())
			os.Exit(1)
		}()
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         plugin.PluginSet{pluginName: service{reviewer: r}},
		GRPCServer:      plugin.DefaultGRPCServer,
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, DisableTime: true}),
	})
}
