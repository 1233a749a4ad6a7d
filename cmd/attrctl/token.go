package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/server"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
)

func (c *cli) tokenCommand() *cobra.Command {
	return group(&cobra.Command{Use: "token", Short: "Make, list and revoke tokens", Example: "  attrctl token create alice --kind admin\n  attrctl token list"},
		c.tokenCreateCommand(), c.tokenListCommand(), c.tokenRevokeCommand(), c.tokenRecoverCommand())
}

func (c *cli) tokenCreateCommand() *cobra.Command {
	var r api.TokenRequest
	cmd := &cobra.Command{
		Use:   "create NAME --kind KIND",
		Short: "Make a token, and print it this once",
		Example: "  attrctl token create prometheus --kind viewer > prometheus.token\n" +
			"  attrctl token create team-a-ci --kind automation --prefix team-a --max-nodes 20 --max-weight 4",
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&r.Kind, "kind", "", "the `kind`: admin, viewer, automation or join")
	cmd.Flags().StringVar(&r.Prefix, "prefix", "", "for automation: the `name` that its sub-clusters, roles and attributes start with")
	cmd.Flags().IntVar(&r.MaxNodes, "max-nodes", 0, "for automation: the `number` of nodes that those may hold at once")
	cmd.Flags().Func("max-quota", "for automation: the `resources` that it may put in quotas, as in 'cpus:64;mem:262144'", quotaInto(&r.MaxQuota))
	cmd.Flags().Float64Var(&r.MaxWeight, "max-weight", 0, "for automation: the highest `weight` that it may set")
	cmd.Flags().BoolVar(&r.Maintain, "maintain", false, "for automation: let it cordon, drain and maintain its own nodes")
	cobra.CheckErr(cmd.MarkFlagRequired("kind"))
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		r.Name = args[0]
		return c.showSecret(api.Do[api.Token](ctx, client, http.MethodPost, api.TokensPath, r))
	})
}

func quotaFields(q *api.MaxQuota) map[string]*float64 {
	return map[string]*float64{"cpus": &q.CPUs, "mem": &q.Mem, "disk": &q.Disk, "gpus": &q.GPUs}
}

func quotaInto(q *api.MaxQuota) func(string) error {
	return func(text string) error {
		for part := range strings.SplitSeq(text, ";") {
			name, digits, _ := strings.Cut(part, ":")
			amount, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
			field := quotaFields(q)[strings.TrimSpace(name)]
			if err != nil || field == nil || *field != 0 {
				return fmt.Errorf("%q: want cpus, mem, disk or gpus, each once and with an amount, as in 'cpus:64;mem:262144'", part)
			}
			*field = amount
		}
		return nil
	}
}

func describeQuota(q api.MaxQuota) string {
	given := map[string]float64{}
	for name, amount := range quotaFields(&q) {
		if *amount != 0 {
			given[name] = *amount
		}
	}
	return api.Amounts(given)
}

func unlessZero(n float64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// showSecret puts nothing but the token on standard output.
func (c *cli) showSecret(token api.Token, err error) error {
	return show(c, token, err, func(token api.Token) error {
		display.Line(c.err, "This is the %s token %s. Keep it now: it cannot be shown again.", token.Kind, token.Name)
		_, err = fmt.Fprintln(c.out, display.Text(token.Secret))
		return err
	})
}

func (c *cli) tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List tokens", Example: "  attrctl token list", Args: cobra.NoArgs}
	return c.remote(cmd, func(ctx context.Context, client *api.Client, _ []string) error {
		list, err := api.Get[api.TokenList](ctx, client, api.TokensPath)
		return show(c, list, err, func(list api.TokenList) error {
			t := display.NewTable(c.out, "NAME", "KIND", "PREFIX", "MAX NODES", "MAX QUOTA", "MAX WEIGHT", "MAINTAIN", "CREATED", "BY")
			for _, token := range list.Tokens {
				maintain := ""
				if token.Maintain {
					maintain = "yes"
				}
				t.Row(token.Name, token.Kind, token.Prefix, unlessZero(float64(token.MaxNodes)), describeQuota(token.MaxQuota),
					unlessZero(token.MaxWeight), maintain, stamp(token.Created), token.By)
			}
			return t.Flush()
		})
	})
}

func (c *cli) tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a token at once",
		Long:    "Revoke a token at once, and end its open requests. The operations that it started go on.",
		Example: "  attrctl token revoke alice",
		Args:    cobra.ExactArgs(1),
	}
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		body, err := client.Open(ctx, http.MethodDelete, api.TokensPath+"/"+url.PathEscape(args[0]), nil, nil)
		if err != nil {
			return err
		}
		display.Line(c.err, "%s is revoked.", args[0])
		return body.Close()
	})
}

func (c *cli) tokenRecoverCommand() *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use:   "recover NAME --data-dir DIR",
		Short: "Make an admin token when all are lost",
		Long: "Make an admin token when all are lost. It needs no token: run it on the host of the server that leads,\n" +
			"as a user who may write to that server's data directory. The server keeps running.",
		Example: "  sudo attrctl token recover alice --data-dir /var/lib/attrctl",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", "", "the server's data `directory`")
	cobra.CheckErr(cmd.MarkFlagRequired("data-dir"))
	return c.remote(cmd, func(ctx context.Context, client *api.Client, args []string) error {
		proof, path := rand.Text(), server.RecoveryFile(dataDir)
		// The server may run as another user, and a hash is no secret.
		if err := atomicfile.Write(path, []byte(api.HashToken(proof)), 0o644); err != nil {
			return fmt.Errorf("prove access to the data directory: %w", err)
		}
		err := c.showSecret(api.Do[api.Token](ctx, client, http.MethodPost, "/v1/recovery", api.Recovery{Name: args[0], Proof: proof}))
		return errors.Join(err, atomicfile.Remove(path))
	})
}
