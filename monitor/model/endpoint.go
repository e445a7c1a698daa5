package model

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// DefaultPort is MySQL's.
const DefaultPort = "3306"

// Endpoint joins a host and a port in the one spelling by which names are compared.
func Endpoint(host, port string) string {
	host = strings.ToLower(strings.TrimSuffix(strings.Trim(strings.TrimSpace(host), "[]"), "."))
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + strings.TrimSpace(port)
}

// SplitEndpoint is the inverse of Endpoint.
func SplitEndpoint(endpoint string) (host, port string) {
	colon := strings.LastIndexByte(endpoint, ':')
	return strings.Trim(endpoint[:max(colon, 0)], "[]"), endpoint[colon+1:]
}

// ParseEndpoint reads a name or IP as people type it, with or without its port.
func ParseEndpoint(text, defaultPort string) (string, error) {
	host, port := strings.TrimSpace(text), defaultPort
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err != nil && strings.Contains(host, ":") {
		host, port = SplitEndpoint(host)
	}
	_, ipErr := netip.ParseAddr(strings.Trim(host, "[]"))
	if host == "" || ipErr != nil && strings.ContainsAny(host, " \t/@:[],") {
		return "", fmt.Errorf("not a host name or IP with an optional port, such as db1.internal:%s", defaultPort)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", fmt.Errorf("the port %q is not a number from 1 to 65535", port)
	}
	return Endpoint(host, strconv.FormatUint(number, 10)), nil
}
