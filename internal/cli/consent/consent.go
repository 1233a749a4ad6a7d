// Package consent asks the person at the terminal before a command goes ahead.
package consent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Ask returns nil if the answer to "This <what>. Go ahead?" is yes.
func Ask(ctx context.Context, in io.Reader, out io.Writer, what string) error {
	if file, _ := in.(*os.File); !isTerminal(file) {
		return fmt.Errorf("this %s, and there is no terminal to ask at; pass --yes", what)
	}
	fmt.Fprintf(out, "This %s. Go ahead? [y/N] ", what)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // no answer is no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case a := <-answer:
		if a == "y" || a == "yes" {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(out)
	}
	return errors.New("nothing was changed")
}

// Attended reports whether someone could both see a question and answer it. A tool such as
// Ansible may leave a command its terminal to read from, but takes its output.
func Attended() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

func isTerminal(file *os.File) bool { return file != nil && term.IsTerminal(int(file.Fd())) }
