// Package page is the read-only page at /. The daemon groups, filters and pages what it shows,
// so that a poll is about as small with a thousand connectors as with thirty.
package page

import (
	"embed"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"cdcwatch/monitor/model"
)

//go:embed static
var files embed.FS

// policy allows only the page's own files. Trusted types make the browser refuse to parse any string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Source is what the page shows.
type Source interface {
	Report() model.Report
	History(filter model.RecordFilter) ([]model.Record, error)
	Tallies() map[model.Tally]uint64
	Alive() error
}

// Handle adds the page's files, and the two documents that its script asks for.
func Handle(mux *http.ServeMux, source Source, writeJSON func(http.ResponseWriter, any)) {
	handle := func(path string, handler http.HandlerFunc) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-cache")
			handler(w, r)
		})
	}
	handle("/{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "static/index.html") })
	handle("/static/{file}", http.FileServerFS(files).ServeHTTP)
	handle("/page/view", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		from, _ := strconv.Atoi(query.Get("from")) // anything else is the first page
		v := newView(source.Report(), choice{
			search: query.Get("q"), group: query.Get("group"), from: from, open: model.ConnectorID(query.Get("open")), findings: query.Get("findings"),
		})
		if err := source.Alive(); err != nil {
			v.Stuck = err.Error()
		}
		v.History = historyVersion(source)
		writeJSON(w, v)
	})
	handle("/page/incident", func(w http.ResponseWriter, _ *http.Request) {
		last, err := lastIncident(source)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		writeJSON(w, last)
	})
}

// historyVersion changes when the history does. A record is counted before it is stored,
// and may be stored behind a newer one, so it takes both the count and the newest time.
func historyVersion(source Source) string {
	var count uint64
	for _, n := range source.Tallies() {
		count += n
	}
	var newest time.Time
	if records, _ := source.History(model.RecordFilter{Limit: 1}); len(records) > 0 { // the incident's request reports an error
		newest = records[0].Time
	}
	return fmt.Sprint(count, newest.UnixMicro())
}
