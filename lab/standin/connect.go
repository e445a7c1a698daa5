package standin

import (
	"net"
	"net/http"

	"cdcwatch/lab"
)

// Connect stands in for a Connect cluster of one worker. It can only be read.
type Connect struct {
	// URL is the root of its REST API.
	URL string

	fleet  *Fleet
	server http.Server
}

func newConnect(f *Fleet) *Connect {
	address := lab.FreeAddress()
	return &Connect{URL: "http://" + address, fleet: f, server: http.Server{Addr: address}}
}

func (c *Connect) start() error {
	listener, err := net.Listen("tcp", c.server.Addr)
	if err != nil {
		return err
	}
	c.server.Handler = c.routes()
	go func() { _ = c.server.Serve(listener) }() // returns when it is closed
	return nil
}

func (c *Connect) close() { _ = c.server.Close() }

func (c *Connect) status(k *connector) object {
	return object{
		"name": k.name, "type": "source", "connector": object{"state": "RUNNING", "worker_id": c.server.Addr, "version": debeziumVersion},
		"tasks": []object{{"id": 0, "state": "RUNNING", "worker_id": c.server.Addr, "version": debeziumVersion}},
	}
}

func (c *Connect) routes() http.Handler {
	mux, byName, list := http.NewServeMux(), map[string]*connector{}, object{}
	for _, k := range c.fleet.connectors {
		info := object{"name": k.name, "config": k.config(), "tasks": []object{{"connector": k.name, "task": 0}}, "type": "source"}
		byName[k.name], list[k.name] = k, object{"status": c.status(k), "info": info}
	}
	fixed := map[string][]byte{
		"/":                                     encode(object{"version": "4.3.1", "kafka_cluster_id": kafkaClusterID}),
		"/connector-plugins":                    encode([]object{{"class": "io.debezium.connector.mysql.MySqlConnector", "type": "source", "version": debeziumVersion}}),
		"/connectors?expand=status&expand=info": encode(list),
	}
	refuse := func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, c.fleet.unknown("Connect", r.Method+" "+r.RequestURI).Error(), http.StatusNotFound)
	}
	mux.HandleFunc("/", refuse)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		if answer, known := fixed[r.RequestURI]; known {
			_, _ = w.Write(answer) // the client may have left
		} else {
			refuse(w, r)
		}
	})
	mux.HandleFunc("GET /connectors/{name}/{what}", func(w http.ResponseWriter, r *http.Request) {
		switch k, what := byName[r.PathValue("name")], r.PathValue("what"); {
		case k != nil && what == "status":
			_, _ = w.Write(encode(c.status(k)))
		case k != nil && what == "offsets":
			_, _ = w.Write(encode(object{"offsets": []object{{"partition": k.partition(), "offset": k.committed()}}}))
		default:
			refuse(w, r)
		}
	})
	return mux
}
