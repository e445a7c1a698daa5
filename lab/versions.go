package lab

import (
	"cmp"
	"context"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"cdcwatch/lab/install"
)

// Versions choose the programs of a lab. Each is a series, a full version, or empty for the default.
type Versions struct {
	// MySQL is 5.7, 8.0, 8.4, 9 or mariadb. The default is the server on PATH, or else 8.0.
	MySQL string
	// Debezium is 1.9, 2.7, 3.6 or 3.7, the default.
	Debezium string
	// Kafka is 3.9 or 4. The default is the one that the Debezium version was built for.
	Kafka string
}

// VersionsFromEnv reads LAB_MYSQL, LAB_DEBEZIUM and LAB_KAFKA.
func VersionsFromEnv() Versions {
	return Versions{MySQL: os.Getenv("LAB_MYSQL"), Debezium: os.Getenv("LAB_DEBEZIUM"), Kafka: os.Getenv("LAB_KAFKA")}
}

// pinned replaces each series by the release of it that the lab is known to work with.
func (v Versions) pinned() Versions {
	mysql := map[string]string{"5.7": "5.7.20", "8.0": "8.0.33", "8.4": "8.4.2", "9": "9.6.0"}
	debezium := map[string]string{"1.9": "1.9.8", "2.7": "2.7.4", "3.6": "3.6.1", "3.7": "3.7.1", "": "3.7.1"}
	kafka := map[string]string{"3.9": "3.9.1", "4": "4.3.1", "": "4.3.1"}
	v.MySQL = cmp.Or(mysql[v.MySQL], v.MySQL)
	v.Debezium = cmp.Or(debezium[v.Debezium], v.Debezium)
	if v.Kafka == "" && (v.debezium1() || strings.HasPrefix(v.Debezium, "2.")) {
		v.Kafka = "3.9"
	}
	v.Kafka = cmp.Or(kafka[v.Kafka], v.Kafka)
	return v
}

// debezium1 tells the series that has other config keys and no plugin manifest.
func (v Versions) debezium1() bool { return strings.HasPrefix(v.Debezium, "1.") }

// plugin returns the artifact and class of the Debezium connector for these versions.
func (v Versions) plugin() (artifact, class string) {
	if v.MySQL == install.MariaDB && !v.debezium1() {
		return "debezium-connector-mariadb", "io.debezium.connector.mariadb.MariaDbConnector"
	}
	return "debezium-connector-mysql", "io.debezium.connector.mysql.MySqlConnector"
}

// programs are where the installed parts of a lab lie.
type programs struct {
	server       dialect
	dataTemplate string
	java         install.Program
	brokerJars   string
	workerJars   string
	pluginJars   string
}

func findPrograms(ctx context.Context, cache *install.Cache, asked Versions) (Versions, programs, error) {
	versions := asked.pinned()
	server, err := cache.MySQL(ctx, versions.MySQL)
	if err != nil {
		return versions, programs{}, err
	}
	if versions.MySQL = server.Version; server.MariaDB {
		versions.MySQL = install.MariaDB
	}
	found := programs{server: dialect{server}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		found.dataTemplate, err = found.server.dataTemplate(ctx, cache)
		return err
	})
	group.Go(func() error { return found.findJavaParts(ctx, cache, versions) })
	err = group.Wait()
	return versions, found, err
}

func (p *programs) findJavaParts(ctx context.Context, cache *install.Cache, v Versions) (err error) {
	const kafkaGroup = "org.apache.kafka"
	kafka := func(name string) install.Artifact {
		return install.Artifact{Group: kafkaGroup, Name: name, Version: v.Kafka}
	}
	debezium := func(name string) install.Artifact {
		// A plugin must use the worker's Kafka classes.
		return install.Artifact{Group: "io.debezium", Name: name, Version: v.Debezium + ".Final", Without: kafkaGroup}
	}
	logger := install.Artifact{Group: "org.slf4j", Name: "slf4j-simple", Version: "1.7.36"}
	connector, _ := v.plugin()
	plugin := []install.Artifact{debezium(connector)}
	if !v.debezium1() {
		plugin = append(plugin, debezium("debezium-storage-kafka"))
	}

	if p.java, err = cache.Java(ctx); err != nil {
		return err
	}
	if p.brokerJars, err = cache.Jars(ctx, "kafka-"+v.Kafka, kafka("kafka_2.13"), logger); err != nil {
		return err
	}
	if p.workerJars, err = cache.Jars(ctx, "connect-"+v.Kafka, kafka("connect-runtime"), kafka("connect-json"), logger); err != nil {
		return err
	}
	p.pluginJars, err = cache.Jars(ctx, connector+"-"+v.Debezium, plugin...)
	return err
}
