package main

import (
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/discover"
)

// dialogue is init's talk with the operator.
type dialogue struct {
	out, prompts io.Writer
	// keyboard is nil when nobody can be asked.
	keyboard *term.Terminal
	fd       int
}

func newDialogue(cmd *cobra.Command) dialogue {
	d := dialogue{out: cmd.OutOrStdout(), prompts: cmd.ErrOrStderr()}
	if fd, attended := terminal(cmd.InOrStdin()); attended {
		d.fd, d.keyboard = fd, term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{cmd.InOrStdin(), d.prompts}, "")
	}
	return d
}

func (d dialogue) ask(prompt string, secret bool) (answer string, err error) {
	state, err := term.MakeRaw(d.fd)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(d.fd, state)) }()
	if d.keyboard.SetPrompt(plain(prompt)); secret {
		answer, err = d.keyboard.ReadPassword(plain(prompt))
	} else {
		answer, err = d.keyboard.ReadLine()
	}
	if errors.Is(err, io.EOF) {
		return "", errors.New("interrupted; nothing was written")
	}
	return answer, err
}

// password reads the file, or without one that which an earlier init has kept, or else asks. It sets file to what the config is to name.
func (s *setup) password(file *string, own, prompt string) (configs.Secret, error) {
	if kept := s.beside(s.own(own)); *file == "" && exists(kept) && (!s.force || s.keyboard == nil) {
		*file = s.own(own)
		line, err := configs.ReadLine(kept)
		return configs.Secret(line), err
	} else if *file != "" {
		return s.readSecret(file, own)
	}
	if *file = s.own(own); s.keyboard == nil {
		return "", nil
	}
	typed, err := s.ask(prompt, true)
	if typed != "" {
		s.keep(own, typed)
	}
	return configs.Secret(typed), err
}

// readSecret leaves a secret in its file, unless the daemon could not read it there: in a pipe, or for the service outside its credentials.
func (s *setup) readSecret(file *string, own string) (configs.Secret, error) {
	line, err := configs.ReadLine(*file)
	if err != nil {
		// A password may have been given in place of the file's name.
		return "", fmt.Errorf("the file for %s: %s", own, strings.ReplaceAll(err.Error(), *file, "it"))
	}
	piped := *file == "-"
	if *file, err = filepath.Abs(*file); piped || !lasting(*file) || s.path == configs.SystemPath && filepath.Dir(*file) != s.beside("credentials") {
		*file = s.keep(own, line)
	}
	return configs.Secret(line), err
}

// getLogin settles where the MySQL login may go, and then gets the password.
// Whoever can create a connector chooses its names, so the operator must have agreed to each.
func (s *setup) getLogin(site *discover.Site) (err error) {
	login := &s.draft.Login
	foreign := slices.DeleteFunc(namesOf(*site), func(name string) bool { return slices.Contains(s.names, name) })
	switch {
	case len(s.loginTo) > 0:
		err = s.keepAllowed(site, foreign)
	case len(foreign) > 0 && (s.keyboard != nil || login.PasswordFile != "" || exists(s.beside(s.own("mysql.pass")))):
		err = s.confirm(*site, foreign)
	}
	if err == nil {
		login.Password, err = s.password(&login.PasswordFile, "mysql.pass", "MySQL password of "+login.User+" (none: guess, and add it later): ")
	}
	return err
}

func (s *setup) keepAllowed(site *discover.Site, foreign []string) error {
	for _, name := range foreign {
		host, _ := model.SplitEndpoint(name)
		if slices.ContainsFunc(s.loginTo, func(pattern string) bool {
			matches, _ := path.Match(strings.ToLower(pattern), host) // a bad pattern allows nothing
			return matches || strings.EqualFold(pattern, name)
		}) {
			continue
		}
		if connectors := site.Dialled[name]; len(connectors) > 0 {
			s.draft.Notes = append(s.draft.Notes, fmt.Sprintf("Left out: %s, which --login-to does not allow. It is dialled by %s.", name, model.List(connectors)))
		}
		delete(site.Dialled, name)
		site.Twins = slices.DeleteFunc(site.Twins, func(twin string) bool { return twin == name })
	}
	if len(site.Dialled) == 0 {
		return fmt.Errorf("--login-to allows no name that a connector dials; the names are %s", model.List(foreign))
	}
	return nil
}

func (s *setup) confirm(site discover.Site, foreign []string) error {
	var p page
	rows := [][]string{{"MYSQL NAME", "LEADS TO", "DIALLED BY"}}
	for _, name := range foreign {
		rows = append(rows, []string{name, strings.Join(site.Facts.Names[name].Value.Addresses, ", "), model.List(site.Dialled[name])})
	}
	p.section(rows)
	p.line("These names come from the connectors' configs, or are spelt like one of those.")
	p.line("The MySQL login would go to each, and to the hosts that their servers replicate from.")
	if err := p.writeTo(s.prompts); err != nil {
		return err
	}
	if s.keyboard != nil {
		answer, err := s.ask("Are they all yours? [y/N] ", false)
		if err != nil || slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return err
		}
	}
	return errors.New("no login was sent, and nothing was written. Say which names may get it, as in --login-to '*.db.internal'")
}
