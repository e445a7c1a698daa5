// Package program runs the commands that a config names: without a shell, with JSON on standard input and a time limit.
package program

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// outputKept is far more than an error quotes, so that a secret in that part is still whole.
const outputKept = 16 << 10

// Program is one command. Its arguments may hold secrets, and appear in no error.
type Program struct {
	Args    []string
	Env     []string
	Timeout time.Duration
	// Secrets are masked in what it prints.
	Secrets []string
}

// Run fails unless the program exits with 0 in time. The error quotes the last line that it printed.
func (p Program) Run(ctx context.Context, input any) error {
	encoded, err := json.Marshal(input)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	var output tail
	cmd := exec.CommandContext(limited, p.Args[0], p.Args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Env, bytes.NewReader(append(encoded, '\n')), &output, &output
	// The time limit ends its children too. One that it leaves behind on purpose may keep the output open.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 100*time.Millisecond
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	switch err = cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case limited.Err() != nil:
		err = fmt.Errorf("killed after %s", p.Timeout)
	}
	if line := output.lastLine(p.Secrets); line != "" {
		err = fmt.Errorf("%w: %s", err, line)
	}
	return fmt.Errorf("%s: %w", filepath.Base(p.Args[0]), err)
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	all := append(*t, text...)
	*t = append(all[:0], all[max(0, len(all)-outputKept):]...)
	return len(text), nil
}

func (t tail) lastLine(secrets []string) string {
	const quoted = 300
	text := string(t)
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	text = strings.TrimSpace(text)
	return strings.ToValidUTF8(text[max(strings.LastIndexByte(text, '\n')+1, len(text)-quoted):], "")
}
