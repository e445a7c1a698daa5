package mysql

import (
	"context"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/mysql/binlog"
)

const (
	// rereadEvery catches what no counter shows.
	rereadEvery = 5 * time.Minute
	// settingsEvery paces the reading of grants, and of the list of binlogs.
	settingsEvery = 10 * time.Second
	// tablesPerSecond paces the reads that CREATE and DROP cause, since temporary tables count too.
	tablesPerSecond = 500
	// commitLag outlasts the time from a statement's logging to its effect, which semi-synchronous replication can make 10 s.
	commitLag = 15 * time.Second
)

// Cataloguer follows the shapes of one server's captured tables, on a connection of its own. It reads
// the columns only when the server has counted another statement that may change them. It is not for concurrent use.
type Cataloguer struct {
	client  Client
	catalog model.Catalog

	counted          counters
	read, settingsAt time.Time
	// grants are the lines of SHOW GRANTS, which may hold a password's hash.
	grants []string
	// next is to be the catalog's Calm once it is old enough, while a statement runs.
	next   model.Mark
	nextAt time.Time
}

// counters are the server's counts of statements, as text.
type counters struct{ altered, made string }

func countersOf(status table) (c counters) {
	for _, counter := range status {
		if name := counter.text("Variable_name"); name == "Com_alter_table" || name == "Com_rename_table" {
			c.altered += " " + counter.text("Value")
		} else {
			c.made += " " + counter.text("Value")
		}
	}
	return c
}

// errRegranted calls for a new login: SHOW GRANTS lists a new global privilege, which an open session never gains.
var errRegranted = errors.New("the grants have changed")

// NewCataloguer opens no connection yet.
func NewCataloguer(address string, login Login) *Cataloguer {
	return &Cataloguer{client: Client{address: address, login: login}}
}

// Close ends the login, if there is one.
func (c *Cataloguer) Close() { c.client.Close() }

// Share has it hold these tables in place of its own, if they are the same.
func (c *Cataloguer) Share(tables map[model.Table]model.Shape) (same bool) {
	if same = reflect.DeepEqual(tables, c.catalog.Tables); same {
		c.catalog.Tables = tables
	}
	return same
}

// Read checks the tables that any of the captures picks. scope must change when those do.
func (c *Cataloguer) Read(ctx context.Context, scope string, captures []model.Capture) (_ model.Catalog, err error) {
	if err = c.check(ctx, scope, captures); errors.Is(err, errRegranted) {
		c.Close()
		err = c.check(ctx, scope, captures)
	}
	if err != nil {
		c.Close()
		return model.Catalog{}, classify(err)
	}
	// A default role that is set later shows only after a new login.
	if grants := c.catalog.Grants; time.Since(c.client.session.opened) > settingsEvery && (!grants.Binlog || len(grants.Columns) == 0) {
		c.Close()
	}
	return c.catalog, nil
}

func (c *Cataloguer) check(ctx context.Context, scope string, captures []model.Capture) (err error) {
	fresh := c.client.session == nil
	if fresh {
		if c.client.session, err = open(ctx, c.client.address, c.client.login); err != nil {
			return err
		}
		c.counted = counters{} // the server may have restarted
	}
	s, catalog := c.client.session, c.catalog
	mark, answers, err := s.mark(ctx, "; SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_alter_table', 'Com_rename_table', 'Com_create_table', 'Com_drop_table', 'Com_drop_db')")
	if err != nil {
		return err
	}
	counted := countersOf(answers.at(2))
	if time.Since(c.read) < time.Duration(len(catalog.Tables)/tablesPerSecond)*time.Second {
		counted.made = c.counted.made
	}
	if fresh || time.Since(c.settingsAt) > settingsEvery {
		grants, err := s.readSettings(ctx, mark, &catalog)
		if err != nil {
			return err
		}
		if !slices.Equal(grants, c.grants) {
			if !fresh {
				return errRegranted
			}
			c.grants, c.catalog.Tables, catalog.Tables = grants, nil, nil
		}
		c.settingsAt = time.Now()
	}
	// A statement is counted as it begins, so the columns are read again when it is over.
	if counted != c.counted || len(catalog.Altering) > 0 {
		if catalog.Altering, err = s.altering(ctx); err != nil {
			return err
		}
	}
	catalog.Before, catalog.After = mark, mark
	if counted != c.counted || !slices.Equal(catalog.Altering, c.catalog.Altering) || scope != catalog.Scope || time.Since(c.read) > rereadEvery {
		tables, err := s.tables(ctx, captures, catalog.Grants)
		if err != nil {
			return err
		}
		if catalog.After, _, err = s.mark(ctx, ""); err != nil {
			return err
		}
		if scope != catalog.Scope || !reflect.DeepEqual(tables, catalog.Tables) {
			catalog.Tables, catalog.Edition, catalog.Digest = tables, time.Now().UnixNano(), model.DigestOf(tables)
		}
		c.counted, c.read, catalog.Scope = countersOf(answers.at(2)), time.Now(), scope
	}
	catalog.Deferred = c.counted != countersOf(answers.at(2))
	switch {
	case catalog.Deferred:
	case len(catalog.Altering) == 0 || c.nextAt.IsZero():
		catalog.Calm, c.next, c.nextAt = mark, mark, time.Now()
	case time.Since(c.nextAt) > commitLag:
		catalog.Calm, c.next, c.nextAt = c.next, mark, time.Now()
	}
	c.catalog = catalog
	return nil
}

// mark reads where the binlog ends. The answers to further statements come third and later.
func (s *session) mark(ctx context.Context, further string) (model.Mark, results, error) {
	answers, err := s.query(ctx, s.dialect.marking+further)
	if err != nil {
		return model.Mark{}, nil, err
	}
	variables := answers.at(0).first()
	server := model.Server{ID: model.HostID(variables.text("id")), GTID: variables.text("gtid_mode") == "ON", Binlog: binlogOf(variables, answers.at(1).first())}
	server.Executed, err = model.ParseGTIDSet(variables.text("executed"))
	return server.Mark(), answers, err
}

// readSettings returns the lines of SHOW GRANTS.
func (s *session) readSettings(ctx context.Context, mark model.Mark, catalog *model.Catalog) ([]string, error) {
	statements := "SHOW GRANTS"
	if mark.Executed.Empty() && mark.Position.File != "" {
		statements += "; SHOW BINARY LOGS"
	}
	answers, err := s.query(ctx, statements)
	var lines []string
	for _, r := range answers.at(0) {
		lines = append(lines, r.values[0].String)
	}
	catalog.Grants, catalog.Oldest = grantsOf(lines), answers.at(1).first().text("Log_name")
	return lines, err
}

func (s *session) altering(ctx context.Context) (tables []model.Table, err error) {
	answers, err := s.query(ctx, "SELECT DB, LEFT(INFO, 4096) AS statement FROM information_schema.PROCESSLIST"+
		" WHERE ID <> CONNECTION_ID() AND UPPER(LEFT(INFO, 4096)) LIKE '%TABLE%' ORDER BY ID")
	for _, r := range answers.at(0) {
		tables = append(tables, binlog.Reshapes(r.text("statement"), r.text("DB"))...)
	}
	return tables, err
}

// tables asks for one database at a time: before MySQL 8 any wider question opens every table of the server.
func (s *session) tables(ctx context.Context, captures []model.Capture, grants model.Grants) (map[model.Table]model.Shape, error) {
	databases, err := s.query(ctx, "SELECT SCHEMA_NAME AS name FROM information_schema.SCHEMATA")
	if err != nil {
		return nil, err
	}
	tables := map[model.Table]model.Shape{}
	for _, database := range databases.at(0) {
		readers := slices.DeleteFunc(slices.Clone(captures), func(c model.Capture) bool { return !c.ReadsDatabase(database.text("name")) })
		if len(readers) == 0 {
			continue
		}
		columns, err := s.query(ctx, "SELECT TABLE_SCHEMA AS db, TABLE_NAME AS tab, COLUMN_NAME AS name, COLUMN_TYPE AS type, COALESCE(NUMERIC_SCALE, DATETIME_PRECISION) AS scale, CHARACTER_SET_NAME AS charset"+
			" FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? ORDER BY ORDINAL_POSITION", database.text("name"))
		if err != nil {
			return nil, err
		}
		wanted := map[model.Table]bool{}
		for _, r := range columns.at(0) {
			table := model.Table{Database: r.text("db"), Name: r.text("tab")}
			if _, asked := wanted[table]; !asked {
				wanted[table] = table.Database == database.text("name") && grants.Show(table) && slices.ContainsFunc(readers, func(c model.Capture) bool { return c.Captures(table) })
			}
			if wanted[table] {
				tables[table] = append(tables[table], columnOf(r))
			}
		}
	}
	for table, shape := range tables {
		tables[table] = slices.Clone(shape) // without the room that it grew into
	}
	return tables, nil
}

// memberLiteral captures nothing of a hexadecimal one.
var memberLiteral = regexp.MustCompile(`(?s)x'\w*'|'((?:''|[^'])*)'`)

// columnOf reads a type such as "int(10) unsigned" or "enum('a','b')".
func columnOf(r row) model.Column {
	spelling, inside, _ := strings.Cut(r.text("type"), "(")
	var members []string
	for _, literal := range memberLiteral.FindAllStringSubmatch(inside, -1) {
		members = append(members, literal[1])
	}
	if slices.Contains([]string{"ucs2", "utf16", "utf16le", "utf32"}, r.text("charset")) {
		clear(members) // MySQL 5.7 garbles them
	}
	return model.NewColumn(r.text("name"), spelling+inside[strings.LastIndexByte(inside, ')')+1:], int(r.number("scale")), members)
}
