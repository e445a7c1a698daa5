package configs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const withPasswordFile = minimal + "    password_file: pass"

func TestPasswordsArriveUnchanged(t *testing.T) {
	for _, password := range []string{"007", "no", "null", "NULL", "~", "1e3", "0x1F", "1_000", "1.10", "2024-01-01", "True", "p@ss:w/rd#", "$HOME", "pä ß", "<<"} {
		t.Setenv("PASSWORD", password+"\n")
		for _, line := range []string{"password: " + password, "password: '" + password + "'", "password_file: pass", "password_env: PASSWORD"} {
			config := mustLoad(t, minimal+"    "+line, map[string]string{"pass": password})
			equal(t, line, string(config.Clusters[0].Password), password)
		}
	}
}

func TestPasswordFiles(t *testing.T) {
	const password = " pä ss "
	for name, content := range map[string]string{
		"newline":         password + "\n",
		"CRLF":            password + "\r\n",
		"blank lines":     "\n" + password + "\n  \n",
		"byte order mark": "\ufeff" + password,
		"UTF-16":          utf16(t, unicode.LittleEndian, password+"\r\n"),
	} {
		equal(t, name, mustLoad(t, withPasswordFile, map[string]string{"pass": content}).Clusters[0].Password, password)
	}
}

func TestUnusablePasswordFiles(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"missing":                nil,
		"empty":                  {"pass": ""},
		"only space":             {"pass": " \n"},
		"two lines":              {"pass": secret + "\nmore"},
		"UTF-16 without a mark":  {"pass": utf16(t, unicode.LittleEndian, secret)[2:]},
		"larger than any secret": {"pass": strings.Repeat("x", maxFile+1)},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, withPasswordFile, files)
			wantRefusal(t, err, "clusters[0].password_file")
		})
	}
}

func TestEmptyVariable(t *testing.T) {
	t.Setenv("PASSWORD", "")
	_, err := load(t, minimal+"    password_env: PASSWORD", nil)
	wantRefusal(t, err, "clusters[0].password_env")
}

func TestSecretsDoNotPrint(t *testing.T) {
	config := mustLoad(t, minimalConnect+"    token_file: token\nreceivers: [{name: a, type: webhook, url_file: url}]",
		map[string]string{"token": secret, "url": "https://h/" + secret + " \n"})
	equal(t, "token", config.Connect[0].Token, secret)
	equal(t, "url", config.Receivers[0].URL, "https://h/"+secret)
	encoded, err := json.Marshal(config)
	if printed := fmt.Sprintf("%+v %s", config, encoded); err != nil || strings.Contains(printed, secret) {
		t.Errorf("got %s and %v, want no secret and no error", printed, err)
	}
}

func TestTLSIsOnWhenItsKeyIsThere(t *testing.T) {
	for line, want := range map[string]bool{"": false, "tls:": true, "tls: {}": true, "tls: null": true, "tls: {ca_file: }": true} {
		loaded := mustLoad(t, minimal+"    "+line, nil).Clusters[0].TLS.Config()
		equal(t, line, loaded != nil && !loaded.InsecureSkipVerify, want)
	}
	loaded := mustLoad(t, minimal+"    tls: {server_name: db, insecure_skip_verify: TRUE}", nil).Clusters[0].TLS.Config()
	equal(t, "options", []any{loaded.ServerName, loaded.InsecureSkipVerify}, []any{"db", true})
}
