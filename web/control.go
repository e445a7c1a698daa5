package web

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

const (
	commandsPath = "/api/v1/commands"
	keptPath     = "/api/v1/kept"
	historyPath  = "/api/v1/history"
	// tokenHeader is for where basic authentication has taken Authorization.
	tokenHeader = "X-Cdcwatch-Token"
	maxRecords  = 100_000
	maxName     = 200
)

// handleControl adds what only operators may call. The control socket has no guard: its file's mode is one.
func handleControl(mux *http.ServeMux, daemon Daemon, guard func(Daemon, http.HandlerFunc) http.HandlerFunc) {
	mux.HandleFunc("POST "+commandsPath, guard(daemon, func(w http.ResponseWriter, r *http.Request) { command(daemon, w, r) }))
	// Configs say more about a site than its status does.
	mux.HandleFunc("GET "+keptPath, guard(daemon, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, daemon.Kept()) }))
}

func unguarded(_ Daemon, handle http.HandlerFunc) http.HandlerFunc { return handle }

func byToken(daemon Daemon, handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get(tokenHeader)
		if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			given = bearer
		}
		switch token := daemon.Token(); {
		case token == "":
			http.Error(w, "this listener only reads: use the control socket, or set api.token in the daemon's config", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the token is missing or wrong", http.StatusUnauthorized)
		default:
			handle(w, r)
		}
	}
}

func command(daemon Daemon, w http.ResponseWriter, r *http.Request) {
	var command model.Command
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10))
	decoder.DisallowUnknownFields() // a misspelt dry_run must not move anything
	err := decoder.Decode(&command)
	if err == nil && len(command.By) > maxName {
		err = fmt.Errorf("by is longer than %d bytes", maxName)
	}
	if err == nil {
		command.By = cmp.Or(strings.TrimSpace(command.By), "an operator")
		if from, _, err := net.SplitHostPort(r.RemoteAddr); err == nil {
			command.By += " from " + from
		}
		err = daemon.Command(r.Context(), command)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func history(daemon Daemon, w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	if err != nil || limit < 1 || limit > maxRecords {
		http.Error(w, fmt.Sprintf("limit must be a number from 1 to %d", maxRecords), http.StatusBadRequest)
		return
	}
	filter := model.RecordFilter{Name: query.Get("name"), Limit: limit}
	if since := query.Get("since"); since != "" {
		if filter.Since, err = time.Parse(time.RFC3339, since); err != nil {
			http.Error(w, "since must be a time such as 2027-01-02T03:04:05Z", http.StatusBadRequest)
			return
		}
	}
	records, err := daemon.History(filter)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	writeJSON(w, records)
}
