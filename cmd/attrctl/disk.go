package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

func (c *cli) diskCommand() *cobra.Command {
	disk := change.DiskChange{Action: change.AddDisk}
	add := c.diskVerb(&disk, &cobra.Command{
		Short: "Add disks by soft restart, kept for one role",
		Long: "Add disks by soft restart, and reserve them for a role before the node takes offers again.\n" +
			"Choose a role that only frameworks which understand such disks use. The sandbox disk stays.",
		Example: "  attrctl disk add -l rack=a /mnt/data1 /mnt/data2 --role db\n  attrctl disk add node1 /srv/volumes --kind path --size 50000 --role db",
	})
	add.Flags().StringVar(&disk.Role, "role", "", "keep the disks for this `role` until they are opened; '*' offers them to all at once")
	add.Flags().StringVar(&disk.Kind, "kind", "mount", "the `kind` of disk: mount, which is used whole, or path, which is shared out")
	add.Flags().Int64Var(&disk.SizeMB, "size", 0, "the size of each disk in `MB` (default: that of its file system)")
	add.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch disk.Kind = strings.ToUpper(disk.Kind); {
		case disk.Kind != "MOUNT" && disk.Kind != "PATH":
			return errors.New("--kind must be mount or path")
		case disk.Role == "":
			return errors.New("pass --role with a role that only frameworks which understand such disks use, or '*' to offer them to all at once")
		case cmd.Flags().Changed("size") && disk.SizeMB <= 0:
			return errors.New("--size must be at least 1; to take the file system's size, leave it out")
		}
		return nil
	}
	open := c.diskVerb(&change.DiskChange{Action: change.OpenDisk}, &cobra.Command{
		Short:   "Release added disks from the role that they were kept for",
		Example: "  attrctl disk open -l rack=a /mnt/data1 /mnt/data2 --dry-run",
	})
	remove := c.diskVerb(&change.DiskChange{Action: change.RemoveDisk}, &cobra.Command{
		Short:   "Take disks out of Mesos by soft restart, leaving their files",
		Example: "  attrctl disk remove node1 /mnt/data2",
	})
	return group(&cobra.Command{Use: "disk", Short: "Add, open and remove MOUNT and PATH disks", Example: add.Example}, add, open, remove)
}

// diskVerb makes cmd apply one change to each of the roots that it is given.
func (c *cli) diskVerb(change *change.DiskChange, cmd *cobra.Command) *cobra.Command {
	var f nodeFlags
	cmd.Use, cmd.Args = string(change.Action)+" (NODE... | -l SELECTOR) ROOT...", cobra.MinimumNArgs(1)
	f.register(cmd)
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		var nodes []string
		var patch api.Patch
		for _, arg := range args {
			if !strings.ContainsAny(arg, `/\`) {
				nodes = append(nodes, arg)
				continue
			}
			change.Root = arg
			patch.Disks = append(patch.Disks, *change)
		}
		if len(patch.Disks) == 0 {
			return errors.New("name each disk by its absolute path on the host, such as /mnt/data")
		}
		return c.changeNodes(ctx, client, &f, nodes, patch)
	})
}
