package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/server"
	"github.com/attrctl/attrctl/internal/stats/db"
)

func (c *cli) serveCommand() *cobra.Command {
	var config server.Config
	cmd := &cobra.Command{
		Use:   "serve --master URL --data-dir DIR",
		Short: "Run the attrctl service",
		Long: "Run the attrctl service. Its first start writes admin.token, viewer.token and join.token into the data directory.\n" +
			"With --zk it is one of several replicas, and only the first to lead writes them.",
		Example: "  attrctl serve --master http://127.0.0.1:5050 --data-dir /var/lib/attrctl\n" +
			"  attrctl serve --master zk://zk1:2181/mesos --zk zk://zk1:2181/attrctl --data-dir /var/lib/attrctl \\\n" +
			"    --zk-credential-file zk.credential --listen :7070 --advertise https://ctl1:7070 \\\n" +
			"    --tls-cert cert.pem --tls-key key.pem --ca-file ca.pem",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := mesos.CheckArgument(config.Master); err != nil {
				return fmt.Errorf("--master: %w", err)
			}
			if config.Replica != (server.ReplicaConfig{}) {
				config.Replica.CAFile = cmp.Or(c.caFile, os.Getenv("ATTRCTL_CA_FILE"))
			}
			s, err := server.Open(config, slog.New(slog.NewTextHandler(c.err, nil)))
			if err != nil {
				return err
			}
			return s.Run(cmd.Context())
		},
	}
	f := cmd.Flags()
	f.StringVar(&config.Master, "master", "", "the Mesos masters: `URL`s joined by commas, zk://host:port/path, or file://PATH of a file with either")
	f.StringVar(&config.MasterAccess.CredentialFile, "master-credential-file", "", "a `file` with the principal and secret for the master's HTTP API")
	f.StringVar(&config.MasterAccess.CAFile, "master-ca-file", "", "a PEM `file` of the authorities that sign the masters' certificates")
	f.StringVar(&config.MasterAccess.CertFile, "master-cert-file", "", "a PEM `file` with our certificate, for masters that ask for one")
	f.StringVar(&config.MasterAccess.KeyFile, "master-key-file", "", "a PEM `file` with that certificate's key")
	f.StringArrayVar(&config.Frameworks.Marathon, "marathon", nil, "the `URL` of a Marathon, to ask about its apps and to move their tasks; repeat it for each Marathon")
	f.StringVar(&config.Frameworks.MarathonCredentialFile, "marathon-credential-file", "", "a `file` with user:password, or token=TOKEN, for every --marathon")
	f.StringVar(&config.DataDir, "data-dir", "", "the `directory` for the store and the first tokens")
	f.StringVar(&config.Listen, "listen", server.DefaultListen, "the `address` to listen on")
	f.StringVar(&config.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	f.StringVar(&config.TLSKey, "tls-key", "", "a PEM `file` with that certificate's key")
	f.BoolVar(&config.Insecure, "insecure", false, "allow plain HTTP beyond loopback, and --zk with no credential")
	f.StringSliceVar(&config.TrustedProxies, "trusted-proxy", nil, "the IP `address` or range of an HTTP proxy whose X-Forwarded-For says where a node connects from; repeat it for each")
	f.StringVar(&config.MaxUnavailable, "max-unavailable", fleet.DefaultBudget, "how many nodes may be changing at once: a `count` or a percentage")
	f.DurationVar(&config.ReplacementWait, "replacement-wait", 2*time.Minute, "how long an operation waits for an evicted task's replacement to be healthy, before it pauses")
	f.DurationVar(&config.NodeExpiry, "node-expiry", 0, "forget a node once both its nodeagent and its agent have been gone this long (default never)")
	zooKeeperFlags(cmd, &config.Replica.ZooKeeper)
	f.StringVar(&config.Replica.Advertise, "advertise", "", "the `URL` at which other replicas reach this one; they check its certificate against --ca-file (default from --listen)")
	statsFlags(cmd, &config.Stats)
	f.StringVar(&config.SubclusterKey, "subcluster-key", fleet.DefaultSubclusterKey, "the `attribute` that names a node's sub-cluster")
	cobra.CheckErr(cmd.MarkFlagRequired("master"))
	cobra.CheckErr(cmd.MarkFlagRequired("data-dir"))
	return cmd
}

func zooKeeperFlags(cmd *cobra.Command, c *store.ZooKeeper) {
	f := cmd.Flags()
	f.StringVar(&c.URL, "zk", "", "the store is in ZooKeeper, at this `URL`: zk://host:port[,host:port]/path")
	f.StringVar(&c.CredentialFile, "zk-credential-file", "", "a `file` with user:password; the store is closed to everyone else")
	f.BoolVar(&c.TLS, "zk-tls", false, "speak TLS to ZooKeeper (implied by --zk-ca-file and --zk-cert-file)")
	f.StringVar(&c.Trust.CAFile, "zk-ca-file", "", "a PEM `file` of the authorities that sign ZooKeeper's certificates")
	f.StringVar(&c.Trust.CertFile, "zk-cert-file", "", "a PEM `file` with our certificate for ZooKeeper")
	f.StringVar(&c.Trust.KeyFile, "zk-key-file", "", "a PEM `file` with that certificate's key")
	f.DurationVar(&c.SessionTimeout, "zk-session-timeout", 0, "how long a leader may be silent before it is replaced (default "+store.DefaultSessionTimeout.String()+")")
}

// statsFlags adds serve's flags for stats.
func statsFlags(cmd *cobra.Command, config *server.StatsConfig) {
	f := cmd.Flags()
	f.DurationVar(&config.MaxAge, "stats-max-age", db.DefaultMaxAge, "how long stats records are kept")
	f.Int64Var(&config.MaxMB, "stats-max-mb", db.DefaultMaxBytes>>20, "how many `MiB` stats records may take; the largest job loses its oldest first")
	f.StringVar(&config.RemoteWrite, "stats-remote-write", "", "send stats to this Prometheus remote write `URL`, and leave them out of /metrics; @FILE reads the URL from a file")
}
