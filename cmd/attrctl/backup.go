package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/control/backup"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/server"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
)

// placeFlags returns a function that gives the store they name, which may be none.
func placeFlags(cmd *cobra.Command) func() (backup.Place, error) {
	var place backup.Place
	dataDir := cmd.Flags().String("data-dir", "", "the store is the embedded one in this `directory`")
	zooKeeperFlags(cmd, &place.ZooKeeper)
	cmd.MarkFlagsMutuallyExclusive("data-dir", "zk")
	return func() (backup.Place, error) {
		if place.ZooKeeper.URL == "" && place.ZooKeeper != (store.ZooKeeper{}) {
			return place, errors.New("the --zk-* flags need --zk")
		}
		if *dataDir != "" {
			place.File = server.StoreFile(*dataDir)
		}
		return place, nil
	}
}

func (c *cli) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the store to a file",
		Long: "Save nodes, sub-clusters, operations and the hashes of tokens, but not stats, to a file that only you can read.\n" +
			"It asks the server, with an admin's token. With --data-dir or --zk it reads a store whose servers are stopped.",
		Example: "  attrctl backup attrctl.json.gz\n  attrctl backup attrctl.json.gz --data-dir /var/lib/attrctl",
		Args:    cobra.ExactArgs(1),
	}
	place := placeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := place()
		if err != nil {
			return err
		}
		_, oldErr := readBackup(args[0])
		if oldErr != nil && !errors.Is(oldErr, fs.ErrNotExist) {
			return fmt.Errorf("only a whole backup is overwritten, so give another name: %w", oldErr)
		}
		take := from.Take
		if from == (backup.Place{}) {
			take = c.download
		}
		file, err := take(cmd.Context())
		if err != nil {
			return err
		}
		b, err := backup.Read(bytes.NewReader(file))
		if err == nil && oldErr == nil {
			err = os.Chmod(args[0], 0o600) // the new file takes the old one's mode
		}
		if err == nil {
			err = atomicfile.Write(args[0], file, 0o600)
		}
		if err == nil {
			display.Line(c.out, "Saved %d records to %s.", len(b.Records), args[0])
		}
		return err
	}
	return cmd
}

func (c *cli) download(ctx context.Context) ([]byte, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	body, err := client.Open(ctx, http.MethodGet, backup.Path, nil, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	file, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("download the backup: %w", err)
	}
	return file, nil
}

func readBackup(path string) (backup.Backup, error) {
	f, err := os.Open(path)
	if err != nil {
		return backup.Backup{}, err
	}
	defer f.Close()
	b, err := backup.Read(f)
	if err != nil {
		return b, fmt.Errorf("%s: %w", path, err)
	}
	return b, nil
}

func (c *cli) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE (--data-dir DIR | --zk URL)",
		Short: "Fill a store from a backup",
		Long: "Fill a store of either kind from a backup of either kind. Its servers must be stopped.\n" +
			"The fleet is left frozen, so that nothing in an old backup restarts an agent before you have looked.",
		Example: "  attrctl restore attrctl.json.gz --zk zk://zk1,zk2,zk3/attrctl --zk-credential-file zk.credential\n" +
			"  attrctl restore attrctl.json.gz --data-dir /var/lib/attrctl --replace",
		Args: cobra.ExactArgs(1),
	}
	place := placeFlags(cmd)
	replace := cmd.Flags().Bool("replace", false, "discard what the store holds")
	insecure := cmd.Flags().Bool("insecure", false, "allow --zk with no credential")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		to, err := place()
		if err != nil {
			return err
		} else if to == (backup.Place{}) {
			return errors.New("say which store to fill, with --data-dir or --zk")
		}
		if err := to.ZooKeeper.CheckPrivate(*insecure); err != nil {
			return err
		}
		b, err := readBackup(args[0])
		if err != nil {
			return err
		}
		r, err := to.Restore(cmd.Context(), b, *replace)
		if err != nil {
			return err
		}
		display.Line(c.out, "Restored %s to its state of %s (nodes: %d). The tokens of that time are the valid ones.", to, b.Taken.Format(time.RFC3339), r.Nodes)
		if len(r.Withdrawn) > 0 {
			display.Line(c.out, "Called off, to be tried again: the changes on %s.", strings.Join(r.Withdrawn, ", "))
		}
		if len(r.Unfinished) > 0 {
			display.Line(c.out, "Unfinished, and going on unless you cancel them: %s.", strings.Join(r.Unfinished, ", "))
		}
		display.Line(c.out, "The fleet is frozen. Start the server, look over `attrctl op list` and `attrctl nodes`, then run `attrctl freeze --off`.")
		return nil
	}
	return cmd
}
