// Command packaging builds the release files: deb and rpm packages of both
// programs, FreeBSD and Windows archives, shell completions and checksums.
//
//	go run ./packaging -version 1.2.0
//	go run ./packaging -version 1.2.0 -formats deb -arch amd64
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

var (
	programs = []string{"attrctl", "nodeagent"}
	formats  = []string{"deb", "rpm", "freebsd", "windows"}
	arches   = []string{"amd64", "arm64"}

	// Both package managers can order these, and a file's name can hold them.
	validVersion = regexp.MustCompile(`^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[0-9A-Za-z]+(\.[0-9A-Za-z]+)*)?$`)
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	r, err := parse(os.Args[1:], os.Stderr)
	if err == nil {
		err = r.build(ctx, os.Stdout)
	}
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "packaging:", err)
		os.Exit(1)
	}
}

// A release is what to build, and where to put it.
type release struct {
	version, out    string
	formats, arches []string
}

func parse(args []string, usage io.Writer) (release, error) {
	r := release{formats: formats, arches: arches}
	f := flag.NewFlagSet("go run ./packaging", flag.ContinueOnError)
	f.SetOutput(usage)
	f.StringVar(&r.version, "version", "0.0.0-dev", "the `version` that the packages bear and the programs report")
	f.StringVar(&r.out, "out", "dist", "the `directory` to write to")
	subset := func(name string, all []string, into *[]string) {
		f.Func(name, "a `list` out of "+strings.Join(all, ",")+" (default all)", func(text string) error {
			*into = slices.Compact(slices.Sorted(strings.SplitSeq(text, ",")))
			for _, item := range *into {
				if !slices.Contains(all, item) {
					return fmt.Errorf("%q is not one of %s", item, strings.Join(all, ", "))
				}
			}
			return nil
		})
	}
	subset("formats", formats, &r.formats)
	subset("arch", arches, &r.arches)
	if err := f.Parse(args); err != nil {
		return r, err
	}
	if f.NArg() > 0 {
		return r, fmt.Errorf("%q is not a flag; see -help", f.Arg(0))
	}
	if r.version = strings.TrimPrefix(r.version, "v"); !validVersion.MatchString(r.version) {
		return r, fmt.Errorf("the version is %q; want one like 1.2.0 or 1.2.0-rc.1", r.version)
	}
	return r, nil
}
