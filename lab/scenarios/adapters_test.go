//go:build lab && full

package scenarios

import (
	"encoding/json"
	"strings"

	"cdcwatch/kafka/broker"
	"cdcwatch/kafka/connect"
	"cdcwatch/kafka/debezium"
	"cdcwatch/lab"
	"cdcwatch/lab/install"
	"cdcwatch/monitor/model"
	"cdcwatch/mysql"
	"cdcwatch/mysql/binlog"
)

// These let a test call the adapters as the daemon does.

func onMariaDB() bool { return shared.Versions.MySQL == install.MariaDB }

func onMySQL8() bool { return !onMariaDB() && !strings.HasPrefix(shared.Versions.MySQL, "5.") }

func inShop(name string) model.Table { return model.Table{Database: "shop", Name: name} }

func shopCapture() model.Capture {
	return debezium.Config{"database.include.list": "shop"}.Describe(debezium.Override{}).Capture
}

func monitorLogin() mysql.Login {
	return mysql.Login{User: lab.MonitorUser, Password: lab.MonitorPassword}
}

func monitorSource() binlog.Source {
	return binlog.Source{User: lab.MonitorUser, Password: lab.MonitorPassword, Announce: func(uint64) {}}
}

// do runs statements in the database shop.
func (s *stage) do(host *lab.Host, statements ...string) {
	s.Helper()
	s.check(host.Exec(s.ctx, append([]string{"USE shop"}, statements...)...))
}

// cataloguer returns a function that takes the next reading.
func (s *stage) cataloguer(host *lab.Host, login mysql.Login) func() model.Catalog {
	cataloguer := mysql.NewCataloguer(host.Address(), login)
	s.Cleanup(cataloguer.Close)
	return func() model.Catalog {
		s.Helper()
		return must(cataloguer.Read(s.ctx, "shop", []model.Capture{shopCapture()}))(s)
	}
}

// mark is where the host's binlog ends.
func (s *stage) mark(host *lab.Host) model.Mark {
	s.Helper()
	client := mysql.NewClient(host.Address(), monitorLogin())
	defer client.Close()
	return must(client.Read(s.ctx, mysql.Question{}))(s).Mark()
}

func queryOf(kind model.ScanKind, host *lab.Host, from model.Mark) model.ScanQuery {
	from.Host = model.HostID(host.ID)
	return model.ScanQuery{Kind: kind, Address: host.Address(), From: from, Lead: model.FirstEvent}
}

// scan fails the test unless the scan completes.
func (s *stage) scan(query model.ScanQuery) model.Scan {
	s.Helper()
	scan := must(binlog.Scan(s.ctx, monitorSource(), query, shopCapture().Captures))(s)
	if !scan.Complete {
		s.Fatalf("the scan is not complete: %+v", scan)
	}
	return scan
}

func (s *stage) fold(connector *lab.Connector, last model.History) (history model.History) {
	s.Helper()
	described := debezium.Config(must(connector.Config(s.ctx))(s)).Describe(debezium.Override{})
	topic := broker.Topic{Brokers: described.HistoryBrokers, Name: described.HistoryTopic}
	pool := broker.NewPool(broker.Access{})
	defer pool.Close()
	s.check(pool.Look(s.ctx, topic, func(state model.TopicState, records broker.Records) (err error) {
		history, err = debezium.FoldHistory(last, described, state, records)
		return err
	}))
	return history
}

// offsetOf returns the committed offset, which does not exist before the first commit.
func (s *stage) offsetOf(connector *lab.Connector) model.Offset {
	s.Helper()
	entry := connect.Offset{Partition: []byte("{}"), Offset: must(json.Marshal(must(connector.Offset(s.ctx))(s)))(s)}
	return must(debezium.ParseOffset([]connect.Offset{entry}, ""))(s)
}
