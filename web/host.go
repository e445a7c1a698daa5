package web

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// localOnly refuses requests for any host but this one. Without it, a web site could point its own name
// at 127.0.0.1 and read the API through a visitor's browser.
func localOnly(listen string, next http.Handler) http.Handler {
	own := hostName(listen)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A browser always names a host, and HTTP/1.0 health checks do not.
		if host := hostName(r.Host); r.Host != "" && host != "localhost" && host != own && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "cdcwatch listens on loopback, and answers only to localhost and loopback addresses: have a reverse proxy send Host: localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func hostName(address string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: address}).Hostname(), "."))
}
