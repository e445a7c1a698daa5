package web

import (
	"errors"
	"net/http"
	"time"
)

// withHealth answers /healthz and /readyz at once, and keeps all else waiting until Serve.
func (s *Server) withHealth(daemon Daemon, rest http.Handler) http.Handler {
	probe := func(whileStarting error) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			err := whileStarting
			select {
			case <-s.ready:
				err = daemon.Alive()
			default:
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			_, _ = w.Write([]byte("ok\n")) // fails only when the client has gone
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(nil))
	mux.Handle("GET /readyz", probe(errors.New("the first look is still under way")))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-s.ready:
		case <-r.Context().Done():
			return
		}
		// The wait is not the client's fault. These fail only on a closed connection.
		deadlines, now := http.NewResponseController(w), time.Now()
		if _ = deadlines.SetWriteDeadline(now.Add(writeTimeout)); r.ContentLength != 0 {
			_ = deadlines.SetReadDeadline(now.Add(readTimeout))
		}
		rest.ServeHTTP(w, r)
	})
	return mux
}
