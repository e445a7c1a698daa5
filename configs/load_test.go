package configs

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"cdcwatch/monitor/model"
	"cdcwatch/retry"
)

const (
	connectPart = "connect:\n  - name: main\n    urls: [http://connect-1:8083]\n"
	clusterPart = "clusters:\n  - name: orders\n    master: db:3306\n    user: cdcwatch\n"
	// minimal ends inside its cluster, and minimalConnect inside its Connect cluster.
	minimal        = connectPart + clusterPart
	minimalConnect = clusterPart + connectPart
	secret         = "hunter2"
)

// load writes a config, with the given files beside it, and loads it with its secrets.
func load(t *testing.T, text string, files map[string]string) (*Config, error) {
	t.Helper()
	dir := t.TempDir()
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("cdcwatch.yaml", text)
	for name, content := range files {
		write(name, content)
	}
	config, err := Load(filepath.Join(dir, "cdcwatch.yaml"))
	if err == nil {
		err = config.LoadSecrets()
	}
	if err != nil {
		// The folder's name holds the test's, which must not satisfy an assertion.
		return nil, fmt.Errorf("%s", strings.ReplaceAll(err.Error(), dir, ""))
	}
	return config, nil
}

func mustLoad(t *testing.T, text string, files map[string]string) *Config {
	t.Helper()
	config, err := load(t, text, files)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %.300v, want an error with %q and without the secret", err, want)
	}
}

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestTypicalConfig(t *testing.T) {
	config := mustLoad(t, `
mode: observe
listen: 127.0.0.1:9877
state_dir: /var/lib/cdcwatch
dns:
  servers: [10.0.0.2:53]
connect:
  - name: main
    urls: [http://connect-1:8083, http://connect-2:8083]
    name_cache: 30s
    kafka:
      brokers: [kafka-1:9092]
clusters:
  - name: orders
    master: orders-master.db.internal:3306
    replica: orders-slave.db.internal:3306
    hosts: [db1:3306, db2:3306]
    user: cdcwatch
    password_file: mysql.pass
connectors:
  - match: orders-*
    attach: replica_preferred
    mode: heal
receivers:
  - name: ops
    type: webhook
    url: https://hooks.internal/cdc
`, map[string]string{"mysql.pass": secret})
	equal(t, "policy", config.Policy(config.Clusters[0]), model.ClusterPolicy{
		Name: "orders", Master: "orders-master.db.internal:3306", Replica: "orders-slave.db.internal:3306", Hosts: []string{"db1:3306", "db2:3306"},
		MaxLag: time.Minute, Budget: 5, BudgetWindow: time.Hour, Retry: retry.Default(),
	})
	equal(t, "connect", config.Connect, []Connect{{
		Name: "main", URLs: []string{"http://connect-1:8083", "http://connect-2:8083"}, NameCache: new(30 * time.Second), MaxMoves: new(20), Kafka: Kafka{Bootstrap: Bootstrap{Brokers: []string{"kafka-1:9092"}}},
	}})
	equal(t, "dns", config.DNS.Servers, []string{"10.0.0.2:53"})
	equal(t, "password", config.Clusters[0].Password, secret)
	equal(t, "connectors", config.Connectors, []Override{{Match: "orders-*", Attach: model.AttachReplicaPreferred, Mode: model.Heal}})
	equal(t, "receivers", config.Receivers, []Receiver{{
		Name: "ops", Type: Webhook, Address: Address{URL: "https://hooks.internal/cdc"}, Route: Route{Severity: model.Info}, Timeout: 15 * time.Second, Wait: new(2 * time.Minute),
	}})
}

func TestExampleShowsTheDefaults(t *testing.T) {
	example, err := Load("cdcwatch.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defaults := func(c *Config) []any {
		return []any{c.Mode, c.Listen, c.StateDir, c.Interval, c.Moves, c.Retry, *c.Connect[0].NameCache, c.Clusters[0].MaxLag}
	}
	equal(t, "defaults", defaults(example), defaults(mustLoad(t, minimal, nil)))
}

func keysOf(of reflect.Type) (keys []string) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct {
		return nil
	}
	for field := range of.Fields() {
		if !field.IsExported() {
			continue
		}
		if key := field.Tag.Get("key"); key == "" {
			keys = append(keys, strings.ToLower(field.Name))
		} else if !field.Anonymous {
			keys = append(keys, key)
		}
		keys = append(keys, keysOf(field.Type)...)
	}
	return keys
}

func TestEveryKeyIsDocumented(t *testing.T) {
	for path, form := range map[string]string{"cdcwatch.yaml": `\b%s:`, "../docs/config.md": "[`.]%s[`.]"} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range keysOf(reflect.TypeFor[Config]()) {
			if !regexp.MustCompile(fmt.Sprintf(form, key)).Match(text) {
				t.Errorf("%s lacks the key %s", path, key)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	const receiver = minimal + "receivers:\n  - name: ops\n    type: webhook\n"
	for name, c := range map[string]struct{ text, want string }{
		"unknown key":                {minimal + "bogus: 1", "unknown keys: bogus"},
		"unknown blank key":          {minimal + "bogus:", "bogus"},
		"unknown null key":           {minimal + "bogus: null", "bogus"},
		"unknown key with {}":        {minimal + "bogus: {}", "bogus"},
		"unknown key with []":        {minimal + "bogus: []", "bogus"},
		"unknown nested key with {}": {minimal + "dns: {bogus: {}}", "'dns' has unknown keys: bogus"},
		"unknown key in a list":      {minimal + "    pasword: " + secret, "'clusters[0]' has unknown keys: pasword"},
		"unknown deep key":           {minimalConnect + "    kafka: {tls: {bogus: }}", "'connect[0].kafka.tls' has unknown keys: bogus"},
		"private field":              {minimal + "dir: /tmp", "unknown keys: dir"},
		"dotted key":                 {minimal + "moves.budget: 1", "moves.budget"},
		"duplicate key":              {minimal + "    password: " + secret + "\n    password: " + secret, `"password" already defined`},
		"duplicate in another case":  {minimal + "mode: heal\nMode: observe", `"mode" already defined`},
		"bad duration":               {minimal + "    max_lag: soon", "clusters[0].max_lag"},
		"bare number":                {minimalConnect + "    name_cache: 30", "connect[0].name_cache"},
		"negative duration":          {minimal + "moves: {window: -1h}", "moves.window"},
		"blank duration":             {minimal + "interval:", "interval"},
		"interval out of range":      {minimal + "interval: 5s", "interval"},
		"fraction":                   {minimal + "moves: {budget: 1.5}", "moves.budget"},
		"no budget":                  {minimal + "moves: {budget: 0}", "moves.budget"},
		"base above cap":             {minimal + "retry: {base: 1m}", "retry.base"},
		"bad mode":                   {minimal + "mode: fix", "'mode'"},
		"bad policy":                 {minimal + "connectors: [{match: a, attach: primary}]", "connectors[0].attach"},
		"topics by regexp":           {minimalConnect + "    kafka: {topics: ['^cdc.*$']}", "kafka.topics[0]"},
		"one topic for two":          {minimalConnect + "    kafka: {config_topic: a, offset_topic: a}", "kafka.offset_topic"},
		"bad gate":                   {minimal + "connectors: [{match: a, waive: [all]}]", "connectors[0].waive[0]"},
		"bad switch":                 {minimal + "connectors: [{match: a, managed: maybe}]", "connectors[0].managed"},
		"bare star":                  {minimal + "connectors:\n  - match: *\n", "in quotes"},
		"bad glob":                   {minimal + "connectors: [{match: 'a['}]", "connectors[0].match"},
		"bad override port":          {minimal + "connectors: [{match: a, port: 70000}]", "connectors[0].hostname or port"},
		"listen without an address":  {minimal + "listen: 9877", "listen"},
		"keys for a list":            {connectPart + "clusters: {name: a, master: b, user: c}", "'clusters' takes a list"},
		"list for keys":              {minimal + "dns: [10.0.0.2]", "'dns' takes keys"},
		"text for keys":              {minimal + "    tls: false", "'clusters[0].tls' takes keys"},
		"{} for a value":             {minimal + "mode: {}", "'mode' takes one value"},
		"URL for a receiver":         {minimal + "receivers: [https://h/" + secret + "]", "receivers[0]"},
		"password in brackets":       {minimal + "    password: [" + secret + "]", "clusters[0].password"},
		"password in braces":         {minimal + "    password: {" + secret + "}", "clusters[0].password"},
		"password as a tag":          {minimal + "    password: !" + secret, "password"},
		"password as a standard tag": {minimal + "    password: !!" + secret, "password"},
		"password as an anchor":      {minimal + "    password: &" + secret, "password"},
		"password as an alias":       {minimal + "    password: *" + secret, "quotes"},
		"password as a comment":      {minimal + "    password: #" + secret, "password is empty"},
		"password glued to its key":  {connectPart + "clusters: [{password:" + secret + "}]", "line 4"},
		"login in a host":            {minimal + "    replica: root:" + secret + "@db", "clusters[0].replica"},
		"login in a worker's URL":    {clusterPart + "connect: [{name: a, urls: ['http://u:" + secret + "@w']}]", "connect[0].urls[0]"},
		"URL without a scheme":       {receiver + "    url: hooks/" + secret, "receivers[0].url"},
		"URL for a file":             {receiver + "    url_file: https://h/" + secret, "receivers[0].url"},
		"key of another type":        {receiver + "    routing_key: " + secret, "receivers[0].routing_key"},
		"wait without grouping":      {receiver + "    wait: 1m", "receivers[0].wait"},
		"unknown code":               {receiver + "    codes: [drfit]", "receivers[0].codes"},
		"unknown cluster":            {receiver + "    clusters: [odrers]", "receivers[0].clusters"},
		"bad signing secret":         {receiver + "    url: http://h\n    secret: " + secret + "!", "receivers[0].secret"},
		"template that is no JSON":   {receiver + "    url: http://h\n    template_file: cdcwatch.yaml", "does not give JSON"},
		"no URL":                     {receiver, "receivers[0].url"},
		"two passwords":              {minimal + "    password: " + secret + "\n    password_env: A", "clusters[0].password"},
		"token and user":             {minimalConnect + "    user: a\n    token: " + secret, "connect[0].token"},
		"tls over http":              {minimalConnect + "    tls: {}", "connect[0].urls[0]"},
		"missing CA":                 {minimal + "    tls: {ca_file: none.pem}", "clusters[0].tls"},
		"login for unnamed brokers":  {minimalConnect + "    kafka: {sasl: plain, user: a}", "connect[0].kafka.brokers"},
		"one name twice":             {minimal + "  - {name: main, master: b, user: c}", "clusters[1].name"},
		"replica is the master name": {minimal + "    replica: DB", "clusters[0].replica"},
		"no clusters":                {connectPart, "clusters: is missing"},
		"empty file":                 {"# nothing\n", "empty"},
		"only text":                  {secret, "must hold keys"},
		"second document":            {minimal + "---\nmode: heal", "second YAML document"},
		"too large":                  {strings.Repeat("#", maxFile+1), "larger than 8 MiB"},
		"too many keys":              {strings.Repeat("a: b\n", maxKeys+1), "more than 100 keys"},
		"too deep":                   {strings.Repeat("{a: ", 5000) + strings.Repeat("}", 5000), "levels deep"},
		"alias bomb":                 {aliasBomb(), "excessive aliasing"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, c.text, nil)
			wantRefusal(t, err, c.want)
		})
	}
}

func aliasBomb() string {
	lines := []string{"a0: &a0 [x]"}
	for i := range 12 {
		lines = append(lines, fmt.Sprintf("a%d: &a%[1]d [%s]", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10)))
	}
	return strings.Join(lines, "\n")
}

func TestSpellingsOfOneConfig(t *testing.T) {
	want := mustLoad(t, minimal, nil)
	for name, text := range map[string]string{
		"CRLF":               strings.ReplaceAll(minimal, "\n", "\r\n"),
		"byte order mark":    "\ufeff" + minimal,
		"UTF-16 LE":          utf16(t, unicode.LittleEndian, minimal),
		"UTF-16 BE":          utf16(t, unicode.BigEndian, minimal),
		"no final newline":   strings.TrimSpace(minimal),
		"document markers":   "---\n" + minimal + "---\n",
		"letter case":        strings.NewReplacer("clusters", "Clusters", "master: db", "MASTER: DB.", "http", "HTTP").Replace(minimal) + "mode: Observe",
		"no port":            strings.Replace(minimal, ":3306", "", 1),
		"one URL, no list":   strings.NewReplacer("[", "", "]", "/").Replace(minimal),
		"leading zero":       minimal + "moves: {budget: 05}",
		"merge key":          connectPart + "clusters: [{<<: {user: cdcwatch}, name: orders, master: db}]",
		"empty sections":     minimal + "dns:\nmoves: {}\nretry: null",
		"null replica":       minimal + "    replica: null",
		"blank name_cache":   minimalConnect + "    name_cache:",
		"null name_cache":    minimalConnect + "    name_cache: ~",
		"empty kafka":        minimalConnect + "    kafka:",
		"no password at all": minimal + `    password: ""`,
	} {
		t.Run(name, func(t *testing.T) {
			got := mustLoad(t, text, nil)
			got.dir = want.dir
			equal(t, "config", got, want)
		})
	}
}

func TestAddressesAndPaths(t *testing.T) {
	config := mustLoad(t, connectPart+`
state_dir: state
dns: {servers: [10.0.0.2, "fd00::53"]}
clusters:
  - {name: a, user: u, master: "[FD00:0::1]:3307", replica: slave, hosts: ["fd00::2", "[fd00::3]", "db:3308"]}
`, nil)
	equal(t, "state_dir", config.StateDir, filepath.Join(config.dir, "state"))
	equal(t, "dns", config.DNS.Servers, []string{"10.0.0.2:53", "[fd00::53]:53"})
	cluster := config.Clusters[0]
	equal(t, "names", []string{cluster.Master, cluster.Replica}, []string{"[fd00::1]:3307", "slave:3307"})
	equal(t, "hosts", cluster.Hosts, []string{"[fd00::2]:3307", "[fd00::3]:3307", "db:3308"})
}

func TestNameCacheCanBeOff(t *testing.T) {
	equal(t, "name_cache", *mustLoad(t, minimalConnect+"    name_cache: 0s", nil).Connect[0].NameCache, 0)
}

func TestOverrides(t *testing.T) {
	config := mustLoad(t, minimal+`
connectors:
  - {match: orders-*, attach: slave, managed: yes, waive: [lag]}
  - {match: orders-eu, attach: master, managed: , waive: errant, hostname: "DB:3307"}
  - {match: orders-us, managed: false, mode: observe}
  - {match: "*-?", ignore: true, attach: any}
  - {match: "*", mode: heal}
`, nil)
	yes, no, lag := new(true), new(false), []model.Gate{model.GateLag}
	for name, want := range map[string]Override{
		"billing":    {Mode: model.Heal, Managed: no, Ignore: no},
		"team/cdc":   {Mode: model.Heal, Managed: no, Ignore: no},
		"Orders-eu":  {Mode: model.Heal, Managed: no, Ignore: no},
		"orders-a/b": {Mode: model.Heal, Attach: model.AttachReplicaPreferred, Managed: yes, Ignore: no, Waive: lag},
		"orders-1":   {Mode: model.Heal, Attach: model.AttachReplicaPreferred, Managed: yes, Ignore: yes, Waive: lag},
		"orders-us":  {Mode: model.Observe, Attach: model.AttachReplicaPreferred, Managed: no, Ignore: no, Waive: lag},
		"orders-eu": {
			Mode: model.Heal, Attach: model.AttachMaster, Managed: yes, Ignore: no,
			Waive: []model.Gate{model.GateErrant, model.GateLag}, Hostname: "db", Port: "3307",
		},
	} {
		equal(t, name, config.OverrideFor(name), want)
	}
	equal(t, "mode with no entry", mustLoad(t, minimal+"mode: heal", nil).OverrideFor("a").Mode, model.Heal)
}
