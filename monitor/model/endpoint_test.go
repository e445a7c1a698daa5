package model_test

import (
	"testing"

	"cdcwatch/monitor/model"
)

func TestParseEndpoint(t *testing.T) {
	for text, want := range map[string]string{
		"db1":                    "db1:3306",
		" DB1.Internal.:03307 ":  "db1.internal:3307",
		"10.0.0.1":               "10.0.0.1:3306",
		"2001:DB8:0::1":          "[2001:db8::1]:3306",
		"[2001:db8::1]":          "[2001:db8::1]:3306",
		"[2001:db8::1]:3307":     "[2001:db8::1]:3307",
		"[::ffff:10.0.0.1]:3307": "10.0.0.1:3307",
	} {
		got, err := model.ParseEndpoint(text, model.DefaultPort)
		if err != nil || got != want {
			t.Errorf("ParseEndpoint(%q) = %q, %v, want %q", text, got, err, want)
		}
		if again := model.Endpoint(model.SplitEndpoint(got)); again != got {
			t.Errorf("%q is split and joined as %q", got, again)
		}
	}
}

func TestMalformedEndpointIsAnError(t *testing.T) {
	for _, text := range []string{"", ":3306", "db1:", "db1:0", "db1:65536", "db1:mysql", "db 1", "db1,db2", "user@db1", "mysql://db1:3306", "db1:1:2"} {
		if got, err := model.ParseEndpoint(text, model.DefaultPort); err == nil {
			t.Errorf("ParseEndpoint(%q) = %q, want an error", text, got)
		}
	}
}
