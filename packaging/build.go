package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	module = "github.com/attrctl/attrctl"
	// nfpm stays out of go.mod, so that users of our packages do not inherit its dependencies.
	nfpm = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0"
)

// A builder makes one release in a scratch directory.
type builder struct {
	release
	// root is the module's directory.
	root, scratch string
	// made holds the names of the finished files.
	made []string
	log  io.Writer
}

func (r release) build(ctx context.Context, log io.Writer) (err error) {
	b := &builder{release: r, log: log}
	root, err := b.run(ctx, nil, "go", "list", "-f", "{{.Module.Dir}}", module+"/packaging")
	if err != nil {
		return err
	}
	b.root = strings.TrimSpace(string(root))
	if b.out, err = filepath.Abs(b.out); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "attrctl-packaging-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if err := os.MkdirAll(b.out, 0o755); err != nil {
		return err
	}
	if err := b.completions(ctx); err != nil {
		return err
	}
	for _, arch := range b.arches {
		for _, format := range b.formats {
			if err := b.pack(ctx, format, arch); err != nil {
				return fmt.Errorf("%s for %s: %w", format, arch, err)
			}
		}
	}
	return b.checksums()
}

// run runs a command in the module's directory, and returns its output.
func (b *builder) run(ctx context.Context, env []string, argv ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = b.root, &complaints
	cmd.Env = slices.Concat(os.Environ(), []string{"GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH}, env)
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", strings.Join(argv, " "), err, out, &complaints)
	}
	return out, nil
}

// compile returns the directory that holds both programs for a system.
func (b *builder) compile(ctx context.Context, system, arch string) (string, error) {
	dir := filepath.Join(b.scratch, system+"_"+arch)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	_, err := b.run(ctx, []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch},
		// gRPC's trace pages use templates, which keep the linker from dropping unused methods.
		"go", "build", "-tags", "grpcnotrace", "-trimpath", "-ldflags", "-s -w -X "+module+"/internal/sys/version.release=v"+b.version,
		"-o", dir+string(filepath.Separator), "./cmd/attrctl", "./cmd/nodeagent")
	return dir, err
}

// completions asks the programs, as built for this machine, for their scripts.
func (b *builder) completions(ctx context.Context) error {
	bin, err := b.compile(ctx, runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return err
	}
	var all []member
	for _, program := range programs {
		for _, shell := range []string{"bash", "fish", "powershell", "zsh"} {
			script, err := b.run(ctx, nil, filepath.Join(bin, program), "completion", shell)
			if err != nil {
				return err
			}
			name := program + "." + strings.Replace(shell, "powershell", "ps1", 1)
			all = append(all, member{"completions/" + name, filepath.Join(b.scratch, name), 0o644})
			if err := os.WriteFile(filepath.Join(b.scratch, name), script, 0o644); err != nil {
				return err
			}
		}
	}
	return b.archive("attrctl_"+b.version+"_completions.tar.gz", writeTar, all)
}

func (b *builder) pack(ctx context.Context, format, arch string) error {
	system := format
	if format == "deb" || format == "rpm" {
		system = "linux"
	}
	bin, err := b.compile(ctx, system, arch)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("attrctl_%s_%s_%s", b.version, system, arch)
	switch system {
	case "freebsd":
		return b.archive(name+".tar.gz", writeTar, b.freebsdMembers(bin))
	case "windows":
		return b.archive(name+".zip", writeZip, b.windowsMembers(bin))
	}
	for _, program := range programs {
		name := fmt.Sprintf("%s_%s_%s.%s", program, b.version, arch, format)
		env := []string{"VERSION=" + b.version, "ARCH=" + arch, "BIN=" + bin, "GENERATED=" + b.scratch}
		if _, err := b.run(ctx, env, "go", "run", nfpm, "package",
			"--config", "packaging/"+program+"/nfpm.yaml", "--packager", format, "--target", filepath.Join(b.out, name)); err != nil {
			return err
		}
		b.finished(name)
	}
	return nil
}

// freebsdMembers are to be unpacked in /usr/local.
func (b *builder) freebsdMembers(bin string) []member {
	all := []member{
		{"etc/rc.d/nodeagent", filepath.Join(b.root, "internal", "nodeagent", "install", "nodeagent.rc"), 0o755},
		{"share/doc/attrctl/install.md", filepath.Join(b.root, "docs", "install.md"), 0o644},
	}
	for _, p := range programs {
		all = append(all,
			member{"bin/" + p, filepath.Join(bin, p), 0o755},
			member{"share/bash-completion/completions/" + p, filepath.Join(b.scratch, p+".bash"), 0o644},
			member{"share/fish/vendor_completions.d/" + p + ".fish", filepath.Join(b.scratch, p+".fish"), 0o644},
			member{"share/zsh/site-functions/_" + p, filepath.Join(b.scratch, p+".zsh"), 0o644},
		)
	}
	return all
}

func (b *builder) windowsMembers(bin string) []member {
	all := []member{{"install.md", filepath.Join(b.root, "docs", "install.md"), 0o644}}
	for _, p := range programs {
		all = append(all,
			member{p + ".exe", filepath.Join(bin, p+".exe"), 0o755},
			member{"completions/" + p + ".ps1", filepath.Join(b.scratch, p+".ps1"), 0o644},
		)
	}
	return all
}

func (b *builder) finished(name string) {
	b.made = append(b.made, name)
	fmt.Fprintln(b.log, filepath.Join(b.out, name))
}

// checksums lists this run's files, as sha256sum would.
func (b *builder) checksums() error {
	var list bytes.Buffer
	for _, name := range slices.Sorted(slices.Values(b.made)) {
		data, err := os.ReadFile(filepath.Join(b.out, name))
		if err != nil {
			return err
		}
		fmt.Fprintf(&list, "%x  %s\n", sha256.Sum256(data), name)
	}
	if err := os.WriteFile(filepath.Join(b.out, "SHA256SUMS"), list.Bytes(), 0o644); err != nil {
		return err
	}
	b.finished("SHA256SUMS")
	return nil
}
