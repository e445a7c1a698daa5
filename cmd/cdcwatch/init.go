package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/configs"
	"cdcwatch/monitor"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/discover"
	"cdcwatch/monitor/rules/doctor"
)

// setup is one run of init. Its flags fill the draft.
type setup struct {
	draft                configs.Draft
	connectTLS, mysqlTLS configs.TLS
	useTLS               bool
	names, loginTo       []string
	folder
	dialogue
}

func (a *app) initCommand() *cobra.Command {
	s := &setup{draft: configs.Draft{Connect: configs.Connect{Name: "connect"}}}
	cmd := &cobra.Command{
		Use:   "init --connect URL",
		Short: "Write a first config from the connectors of a Kafka Connect cluster",
		Long: "Write a first config from the connectors of a Kafka Connect cluster: to " + ownConfig() + ", unless --config names another.\n\n" +
			"It lists the MySQL names, asks whether cdcwatch's login may go there, and asks for the password.\n" +
			"Without a terminal, give --login-to and --password-file. It never uses a connector's password.",
		Example: "  cdcwatch init --connect http://connect-1:8083\n" +
			"  cdcwatch init --connect http://connect-1:8083 --password-file mysql.pass --login-to '*.db.internal'",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(s.draft.Connect.URLs) == 0 || a.url != "" {
				return errors.New("init takes the address of a Connect worker, as in --connect http://connect-1:8083")
			}
			if s.path, s.dialogue = ownConfig(), newDialogue(cmd); cmd.Flags().Changed("config") {
				s.path = a.configPath
			}
			return s.run(cmd.Context())
		},
	}
	flags, connect := cmd.Flags(), &s.draft.Connect
	flags.SortFlags = false
	flags.StringSliceVar(&connect.URLs, "connect", nil, "the `URL` of a worker; repeat it for more of the same cluster")
	flags.StringVar(&s.draft.Login.User, "user", "cdcwatch", "cdcwatch's MySQL `user`")
	flags.StringVar(&s.draft.Login.PasswordFile, "password-file", "", "the `file` with its password, or - for standard input")
	flags.StringSliceVar(&s.loginTo, "login-to", nil, "the MySQL names that may get that login, as a `glob`; others are left out")
	flags.StringSliceVar(&s.names, "mysql", nil, "a MySQL `name` that no connector shows; it gets the login")
	flags.BoolVar(&s.useTLS, "mysql-tls", false, "use TLS to MySQL, with the system's certificate authorities")
	for server, tls := range map[string]*configs.TLS{"MySQL": &s.mysqlTLS, "Connect": &s.connectTLS} {
		prefix := strings.ToLower(server)
		cmd.PersistentFlags().StringVar(&tls.CAFile, prefix+"-ca-file", "", "the `file` with the authority of the certificate of "+server)
		cmd.PersistentFlags().StringVar(&tls.CertFile, prefix+"-cert-file", "", "the `file` with cdcwatch's certificate, for mutual TLS")
		cmd.PersistentFlags().StringVar(&tls.KeyFile, prefix+"-key-file", "", "the `file` with its key")
	}
	flags.StringVar(&connect.User, "connect-user", "", "the `user` for basic authentication to Connect")
	flags.StringVar(&connect.PasswordFile, "connect-password-file", "", "the `file` with its password")
	flags.StringVar(&connect.TokenFile, "connect-token-file", "", "the `file` with a bearer token for Connect")
	flags.StringSliceVar(&s.draft.DNS, "dns", nil, "the DNS `server` that the workers use, if it is not this host's")
	flags.StringVar(&s.draft.Listen, "listen", "", "the `address` of the page and the API (default "+configs.DefaultListen+", or the next free port)")
	flags.BoolVar(&s.force, "force", false, "replace a config or a password file that exists")
	return cmd
}

func (s *setup) run(ctx context.Context) error {
	if err := s.claim(); err != nil {
		return err
	}
	m, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer m.Close()
	connectors, fault := m.Connectors(ctx)
	if fault != nil {
		return fmt.Errorf("%w\n%s", fault, strings.NewReplacer("user and password_file, or token_file,", "--connect-user, or --connect-token-file,",
			"tls.ca_file", "--connect-ca-file", "cert_file and key_file", "--connect-cert-file and --connect-key-file", "dns.servers", "--dns").Replace(doctor.WorkerFix(fault)))
	}
	site, err := s.findNames(ctx, m, connectors)
	if err != nil {
		return err
	}
	if err := s.getLogin(&site); err != nil {
		return err
	}
	if s.draft.Login.Password != "" {
		site.Facts = m.Visit(ctx, namesOf(site), s.draft.Login, s.draft.TLS)
		if err := s.refusal(site.Facts, slices.ContainsFunc(connectors, func(c model.Connector) bool { return c.MariaDB })); err != nil {
			return err
		}
	}
	s.draft.Clusters = site.Clusters(time.Now(), s.draft.Connect.Name)
	text, err := s.draft.Text(s.path)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if err := s.write(text); err != nil {
		return err
	}
	return s.summary().writeTo(s.out)
}

// start returns a monitor that knows only Connect.
func (s *setup) start(ctx context.Context) (*monitor.Monitor, error) {
	d := &s.draft
	for i, root := range d.Connect.URLs {
		if strings.Contains(root, "@") {
			return nil, errors.New("--connect holds a login: use --connect-user, and --connect-password-file or the prompt")
		} else if !strings.Contains(root, "://") {
			d.Connect.URLs[i] = "http://" + root
		}
	}
	var err error
	if d.StateDir, d.Connect.TLS, d.TLS = s.stateDir(), absoluteTLS(s.connectTLS, false), absoluteTLS(s.mysqlTLS, s.useTLS); d.Listen == "" {
		d.Listen = s.freeListen(ctx)
	}
	// The files are named once Start has run, which takes a secret from one source only.
	passwordFile, tokenFile := d.Connect.PasswordFile, d.Connect.TokenFile
	d.Connect.PasswordFile, d.Connect.TokenFile = "", ""
	if tokenFile != "" {
		d.Connect.Token, err = s.readSecret(&tokenFile, "connect.token")
	}
	if err == nil && d.Connect.User+passwordFile != "" {
		d.Connect.Password, err = s.password(&passwordFile, "connect.pass", "Password of "+d.Connect.User+" at Connect: ")
	}
	if err != nil {
		return nil, err
	}
	config, err := d.Start()
	if err != nil {
		return nil, err
	}
	d.Connect.PasswordFile, d.Connect.TokenFile = passwordFile, tokenFile
	return monitor.New(config, slog.New(slog.DiscardHandler))
}

// findNames gathers the names that may be in the config, and asks only DNS about them.
func (s *setup) findNames(ctx context.Context, m *monitor.Monitor, connectors []model.Connector) (site discover.Site, err error) {
	site.Dialled = map[string][]string{}
	for i, name := range s.names {
		if s.names[i], err = model.ParseEndpoint(name, model.DefaultPort); err != nil {
			return site, fmt.Errorf("--mysql: %w", err)
		}
		site.Dialled[s.names[i]] = nil
	}
	for _, c := range connectors {
		if len(c.Hidden) > 0 {
			s.draft.Hidden = append(s.draft.Hidden, c)
		}
		if discover.Usable(c.Dials) {
			site.Dialled[c.Dials] = append(site.Dialled[c.Dials], c.Name)
		} else if len(c.Hidden) == 0 {
			s.draft.Notes = append(s.draft.Notes, "Left out: "+c.Name+", whose database.hostname and database.port are no host and port.")
		}
	}
	if len(site.Dialled) == 0 {
		why := "Connect has no Debezium connector for MySQL or MariaDB"
		if len(connectors) > 0 {
			why = "no connector shows its MySQL host, as when that is a ${...} placeholder"
		}
		return site, errors.New(why + ", so nothing was written. Name the cluster, as in --mysql orders-master.db.internal")
	}
	for name := range site.Dialled {
		site.Twins = append(site.Twins, discover.Twins(name)...)
	}
	site.Facts = m.Resolve(ctx, namesOf(site))
	site.Twins = slices.DeleteFunc(site.Twins, func(name string) bool { return !site.Facts.Names[name].Known() })
	return site, ctx.Err()
}

func namesOf(site discover.Site) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(site.Twins), maps.Keys(site.Dialled)))))
}

// refusal is an error if servers have answered and none can be read: a config from guesses would then only have to be replaced.
func (s *setup) refusal(facts model.Facts, mariaDB bool) (err error) {
	for _, address := range slices.Sorted(maps.Keys(facts.Servers)) {
		if fault := facts.Servers[address].Fault; fault == nil {
			return nil
		} else if fault.Alive() && err == nil {
			check := doctor.Login("", []string{address}, fault, s.draft.Login.User, mariaDB)
			for _, tip := range doctor.Password("", string(s.draft.Login.Password)) {
				check.Summary += "; " + tip.Summary
			}
			err = fmt.Errorf("nothing was written, because %s\n%s\ncdcwatch init --help has the flags for the login and TLS", check.Summary, check.Fix)
		}
	}
	return err
}

func (s *setup) summary() *page {
	p := pageFor(s.out)
	for _, c := range s.draft.Clusters {
		p.line("Cluster %s, with %d of the connectors", c.Name, len(c.Connectors))
		for _, key := range [][2]string{{"master", c.Master}, {"replica", c.Replica}, {"hosts", strings.Join(c.Hosts, ", ")}} {
			if key[1] != "" {
				p.line("  %s: %s", key[0], key[1])
			}
		}
		for _, seen := range c.Seen {
			p.marked(0, "  seen:", "%s", seen)
		}
		for _, guess := range c.Guessed {
			p.marked(1, "  GUESSED:", "%s", guess)
		}
	}
	for _, note := range s.draft.Notes {
		p.line("%s", note)
	}
	for _, c := range s.draft.Hidden {
		p.line("Not watched yet: %s has a placeholder for %s. Fill it in at the end of the config.", c.Name, strings.Join(c.Hidden, " and "))
	}
	p.line("")
	for _, path := range append(slices.Sorted(maps.Keys(s.secrets)), s.path) {
		p.line("Wrote %s", path)
	}
	if s.draft.Login.Password == "" {
		p.line("There is no MySQL password yet. It will go to the names above, so check them. Then put it in %s", s.beside(s.draft.Login.PasswordFile))
	}
	flag := ""
	if s.path != defaultConfig() {
		flag = " --config " + model.ShellWord(s.path)
	}
	if p.line("Next: cdcwatch run%[1]s, then cdcwatch status%[1]s", flag); s.path == configs.SystemPath {
		p.line("To run it as a service: systemctl enable --now cdcwatch")
		if s.draft.TLS != nil || s.draft.Connect.TLS != nil {
			p.line("The service's user must be able to read the certificates, so keep them in %s.", filepath.Dir(s.path))
		}
	} else if flag == "" && exists(configs.SystemPath) {
		p.line("Your commands now take this config, and no longer %s.", configs.SystemPath)
	}
	return p
}
