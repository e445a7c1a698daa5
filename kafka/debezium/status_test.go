package debezium

import (
	"strings"
	"testing"

	"cdcwatch/kafka/connect"
	"cdcwatch/monitor/model"
)

func failure(config Config, trace string) model.Status {
	return config.Status(connect.Status{Connector: connect.State{State: "RUNNING"}, Tasks: []connect.State{{State: "FAILED", WorkerID: "w:8083", Trace: trace}}})
}

func TestStatus(t *testing.T) {
	const trace = "Outer: a\n\tat x\nCaused by: Middle: b\nCaused by: Inner: c\r\n\tat y"
	want := model.Status{Connector: model.Running, Task: model.Failed, Worker: "w:8083", Cause: "Inner: c"}
	equal(t, "failed task", failure(nil, trace), want)
	equal(t, "a password that is a word of every trace", failure(Config{"database.password": "by"}, trace), want)
	equal(t, "no trace", failure(nil, "").Cause, "Connect gives no trace")
	equal(t, "length of a long cause", len(failure(nil, strings.Repeat("x", 999)).Cause), 300)
	equal(t, "failed connector", Config{}.Status(connect.Status{Connector: connect.State{State: "FAILED", Trace: "boom"}}), model.Status{Connector: model.Failed, Cause: "boom"})
	stopping := connect.Status{Connector: connect.State{State: "STOPPED"}, Tasks: []connect.State{{State: "FAILED", Trace: trace}}}
	equal(t, "stopped connector", Config{}.Status(stopping), model.Status{Connector: model.Stopped, Task: model.Failed})
}

func TestVersion(t *testing.T) {
	config, worker := Config{"connector.class": "MySql"}, connect.Versions{Plugins: map[string]string{mysqlClass: "2.7.4.Final"}}
	equal(t, "the task's", config.Version(connect.Status{Tasks: []connect.State{{Version: "3.7.1.Final"}}}, worker).String(), "3.7")
	equal(t, "the worker's", config.Version(connect.Status{Tasks: []connect.State{{}}}, worker).String(), "2.7")
	equal(t, "none", config.Version(connect.Status{}, connect.Versions{}).Known(), false)
}

func TestCauseHoldsNoSecret(t *testing.T) {
	const password, jaas = "database.password", "producer.override.sasl.jaas.config"
	for name, c := range map[string]struct {
		config Config
		trace  string
	}{
		"password":             {Config{password: "hunter2"}, "bad login hunter2"},
		"trimmed":              {Config{password: " hunter2\n"}, "bad login hunter2"},
		"escaped for a URL":    {Config{password: "hunter@2"}, "bad login hunter%402"},
		"one inside another":   {Config{password: "abc", "ssl.key.password": "abchunter"}, "bad abchunter"},
		"across the cut":       {Config{password: "hunter2hunter2"}, "bad " + strings.Repeat("x", 288) + "hunter2hunter2"},
		"several lines":        {Config{"ssl.keystore.key": "BEGIN\nhunter2\nEND"}, "bad key BEGIN hunter2\nEND"},
		"JAAS":                 {Config{jaas: `Plain required username="u" password="hunter2";`}, "bad login hunter2"},
		"JAAS, single quotes":  {Config{jaas: `Plain required password='hunter2';`}, "bad login hunter2"},
		"JAAS that is broken":  {Config{jaas: `Plain required password=a hunter2;`}, "bad key 'hunter2' in JAAS config"},
		"registry login":       {Config{"value.converter.basic.auth.user.info": "u:hunter2"}, "bad login hunter2"},
		"API key":              {Config{"transforms.x.api.key": "hunter2"}, "bad key hunter2"},
		"login in a URL":       {nil, "bad URL https://u:p@hunter2@registry/x"},
		"resolved placeholder": {Config{password: "${env:P}"}, "bad URL jdbc:mysql://db/?user=u&password=hunter2&ssl=1"},
	} {
		if got := failure(c.config, c.trace).Cause; strings.Contains(got, "hunter") || !strings.HasPrefix(got, "bad ") {
			t.Errorf("%s: got %q, want the error without the secret", name, got)
		}
	}
}

func TestIncurable(t *testing.T) {
	for trace, want := range map[string]bool{
		"DebeziumException: The db history topic is missing.":                                                  true,
		"DebeziumException: The db history topic or its content is fully or partially missing.":                true,
		"Encountered change event for table shop.a whose schema isn't known to this connector":                 true,
		"io.debezium.text.ParsingException: DDL statement couldn't be parsed":                                  true,
		"org.apache.kafka.common.errors.RecordTooLargeException":                                               true,
		"org.apache.kafka.common.errors.TopicAuthorizationException":                                           true,
		"org.apache.kafka.common.config.ConfigException: Invalid value":                                        true,
		"Tolerance exceeded in error handler\nCaused by: DataException":                                        true,
		"Tolerance exceeded in error handler\nCaused by: java.net.ConnectException":                            false,
		"ConfigException: No resolvable bootstrap urls given in bootstrap.servers":                             false,
		"ConnectException: Creation of database schema history topic failed, please create the topic manually": false,
		"SQLException: Access denied for user 'dbz'@'worker'":                                                  false,
		"Error processing row in a, internal schema size 2, but row size 3":                                    false,
		"CommunicationsException: Communications link failure":                                                 false,
	} {
		equal(t, trace, failure(nil, trace).Incurable != "", want)
	}
}
