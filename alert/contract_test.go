package alert

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"cdcwatch/monitor/model"
)

const hostile = `<!channel> @everyone [x](y) "}, </pre>&` + "\n\x1b\xff"

// service is what one type of receiver must keep to.
type service struct {
	keys string
	// The hostile name shows as spelt in the string at the path text.
	text, spelt string
	// inert holds the values that keep it from being read as markup.
	inert        map[string]string
	limits       map[string]int
	maxBodyBytes int
}

func services(t *testing.T) map[string]service {
	examples, err := filepath.Abs("../configs")
	must(t, err)
	const asIs, asEntities = `<!channel> @everyone [x](y) "}, </pre>&`, `&lt;!channel&gt; @everyone [x](y) "}, &lt;/pre&gt;&amp;`
	return map[string]service{
		"webhook": {"type: webhook", "subject", asIs, nil, nil, 20000},
		"grouped": {"type: webhook, grouped: true", "text", asIs, nil, nil, 20000},
		"slack": {"type: slack", "blocks.1.text.text", asEntities, map[string]string{"blocks.#.text.type": `["plain_text","plain_text"]`},
			map[string]int{"blocks.0.text.text": 150, "blocks.1.text.text": 3000}, 40000},
		"teams": {"type: teams", "attachments.0.content.body.1.inlines.0.text", asIs,
			map[string]string{`attachments.0.content.body.#(inlines.0.type!="TextRun")#`: "[]"}, nil, 20000},
		"pagerduty":    {"type: pagerduty, routing_key: " + routingKey, "payload.summary", asIs, nil, map[string]int{"payload.summary": 1024, "dedup_key": 255}, 512000},
		"alertmanager": {"type: alertmanager", "0.annotations.summary", asIs, nil, nil, 64 * 20000},
		"discord": {"type: webhook, grouped: true, template_file: " + examples + "/discord.tmpl", "content", `\<!channel\> \@everyone \[x\]\(y\) "}, \</pre\>&`,
			map[string]string{"allowed_mentions.parse": "[]"}, map[string]int{"content": 2000}, 20000},
		"telegram": {"type: webhook, grouped: true, template_file: " + examples + "/telegram.tmpl", "text", asEntities,
			map[string]string{"parse_mode": "HTML"}, map[string]int{"text": 4096}, 40000},
	}
}

func (s service) at(url string) string {
	return fmt.Sprintf("{name: ops, %s, url: '%s/%s?sig=%[3]s', headers: [{name: X-Key, value: %[3]s}]}", s.keys, url, secret)
}

func (s service) wantWhole(t *testing.T, p post) {
	t.Helper()
	if !gjson.Valid(p.body) || !utf8.ValidString(p.body) || len(p.body) > s.maxBodyBytes || !strings.Contains(p.get(s.text), s.spelt) {
		t.Errorf("got %d bytes, %.600s; want JSON of at most %d with %s", len(p.body), p.body, s.maxBodyBytes, s.spelt)
	}
	for path, want := range s.inert {
		equal(t, path, p.get(path), want)
	}
	for path, limit := range s.limits {
		equal(t, path+" fits", len(utf16.Encode([]rune(p.get(path)))) <= limit, true)
	}
	if strings.HasPrefix(s.spelt, "&lt;") {
		rest := strings.TrimSuffix(strings.TrimPrefix(p.get(s.text), "<pre>"), "</pre>")
		equal(t, "markup, or a cut entity", strings.ContainsAny(strings.NewReplacer("&lt;", "", "&gt;", "", "&amp;", "").Replace(rest), "<>&"), false)
	}
}

func TestContractOfTextSizeAndRetries(t *testing.T) {
	var oversize []model.Finding
	for _, entry := range model.Catalogue() {
		long := hostile + strings.Repeat("😀<&", 5000)
		oversize = append(oversize, entry.Code.About(long, "%s", long).Then(long).As(model.Critical))
	}
	for name, s := range services(t) {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				statuses := []int{http.StatusTooManyRequests, http.StatusBadGateway, 0}
				w.answer = func(_ post, r *httptest.ResponseRecorder) {
					if len(statuses) == 3 {
						r.Header().Set("Retry-After", "40")
					}
					if len(statuses) > 0 {
						r.Code, statuses = statuses[0], statuses[1:]
					}
				}
				w.start(s.at("http://ops.invalid"))
				w.lookFor(70*time.Second, model.MasterDown.About(hostile, "%s", hostile))
				posts := w.attempts()
				equal(t, "the fourth attempt", posts[3].status, http.StatusOK)
				equal(t, "pause", posts[1].at.Sub(posts[0].at), 40*time.Second)
				equal(t, "id", posts[3].get("id")+posts[3].get("dedup_key"), posts[0].get("id")+posts[0].get("dedup_key"))
				s.wantWhole(t, posts[3])
			})
			simulate(t, func(t *testing.T, w *world) {
				w.start(s.at("http://ops.invalid"))
				w.lookFor(11*time.Second, oversize...)
				s.wantWhole(t, w.attempts()[0])
				equal(t, "a mark of the cut", strings.Contains(w.attempts()[0].body, "…"), true)
			})
		})
	}
}

func TestContractOfErrors(t *testing.T) {
	serve := func(handler http.HandlerFunc) *httptest.Server {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server
	}
	dead, elsewhere := serve(nil), serve(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	urls := map[string]string{
		"connection refused": dead.URL,
		"HTTP 302":           serve(http.RedirectHandler(elsewhere.URL+"/"+secret, http.StatusFound).ServeHTTP).URL,
		"HTTP 404 (no_service)": serve(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprint("no_service", r.RequestURI, r.Header), http.StatusNotFound)
		}).URL,
		"not HTTP": serve(func(w http.ResponseWriter, r *http.Request) {
			if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = fmt.Fprintf(connection, "%s\r\n\r\n", r.RequestURI)
				_ = connection.Close()
			}
		}).URL,
	}
	dead.Close()
	wantError := func(receiver, want string) {
		if err := Try(t.Context(), load(t, "receivers: ["+receiver+"]"), nil)[0].Err; err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %q and no secret", receiver, err, want)
		}
	}
	for _, s := range services(t) {
		for want, url := range urls {
			wantError(s.at(url), want)
		}
	}
	wantError("{name: ops, type: exec, command: [sh, -c, 'echo "+secret+"; exit 1']}", "exit status 1")
}

func TestExecGetsJSONAndIsRetried(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		inputs := filepath.Join(t.TempDir(), "inputs")
		w.start(`{name: ops, type: exec, command: [sh, -c, 'cat >> "$0"; case $(wc -l < "$0") in 1) exit 1;; 3) exit 65;; esac', ` + inputs + "]}")
		w.lookFor(time.Second, drift(hostile))
		w.lookFor(time.Minute)
		text, err := os.ReadFile(inputs)
		must(t, err)
		equal(t, "inputs", gjson.GetBytes(text, "..#.status").Raw, `["firing","firing","resolved"]`)
		equal(t, "subject", gjson.GetBytes(text, "subject").String(), strings.ToValidUTF8(hostile, "\uFFFD"))
		w.wantProblem("exit status 65")
	})
}

func TestEachAttemptIsSigned(t *testing.T) {
	const key = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"
	verifier, err := standardwebhooks.NewWebhook(key)
	must(t, err)
	simulate(t, func(t *testing.T, w *world) {
		w.answer = func(p post, r *httptest.ResponseRecorder) {
			user, password, _ := p.BasicAuth()
			equal(t, "verdict", verifier.Verify([]byte(p.body), p.Header), nil)
			equal(t, "headers", []string{user, password, p.Header.Get("X-Team"), p.Header.Get("webhook-id")}, []string{"ops", "p@ss", "dba", p.get("id")})
			r.Code = http.StatusBadGateway
		}
		w.start("{name: ops, type: webhook, url: 'http://ops:p%40ss@ops.invalid', secret: " + key + ", headers: [{name: X-Team, value: dba}]}")
		w.lookFor(10*time.Minute, drift("a"))
		equal(t, "attempts past the verifier's tolerance", slices.ContainsFunc(w.attempts(), func(p post) bool { return time.Since(p.at) < time.Minute }), true)
	})
}

func TestContractOfPace(t *testing.T) {
	var findings []model.Finding
	for i := range 200 {
		f := about(model.MasterDown, fmt.Sprint("cluster-", i))
		f.Cluster = f.Subject
		findings = append(findings, f)
	}
	for name, limit := range map[string]struct {
		posts int
		per   time.Duration
	}{"slack": {1, time.Second}, "teams": {25, 5 * time.Minute}, "pagerduty": {120, time.Minute}, "telegram": {20, time.Minute}} {
		simulate(t, func(t *testing.T, w *world) {
			w.start(services(t)[name].at("http://ops.invalid"))
			w.lookFor(10*time.Second+limit.per, findings...)
			posts := w.attempts()
			within := slices.IndexFunc(append(posts, post{at: time.Now().Add(time.Hour)}), func(p post) bool { return p.at.Sub(posts[0].at) >= limit.per-time.Millisecond })
			equal(t, name+" keeps to its limit, and nearly reaches it", within <= limit.posts && within >= limit.posts*9/10, true)
		})
	}
}
