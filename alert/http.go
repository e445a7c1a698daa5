package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"cdcwatch/configs"
	"cdcwatch/retry"
)

const (
	maxAnswer = 64 << 10
	// maxRetryAfter keeps one wild answer from muting a receiver for good.
	maxRetryAfter = time.Hour
)

// refusal is a failure that the same message would meet again.
type refusal struct{ error }

// busy is a failure that comes with the time to stay away.
type busy struct {
	error
	pause time.Duration
}

// endpoint is a URL. It and its headers may be credentials, so no error quotes them, or anything that may echo them.
type endpoint struct {
	url       string
	headers   []configs.Header
	timeout   time.Duration
	transport http.RoundTripper
	// throttled is the pause after a 429 that names none.
	throttled time.Duration
}

// dialer gives each endpoint its connections.
type dialer func(*tls.Config) http.RoundTripper

func overNetwork(config *tls.Config) http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return transport
}

// call makes one attempt.
func (e endpoint) call(ctx context.Context, method string, body []byte, header http.Header) error {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, e.url, bytes.NewReader(body))
	if err != nil {
		return refusal{errors.New("its url is not valid")}
	}
	request.Header = header
	if header.Set("User-Agent", "cdcwatch"); body != nil {
		header.Set("Content-Type", "application/json")
	}
	if login := request.URL.User; login != nil {
		password, _ := login.Password()
		request.SetBasicAuth(login.Username(), password)
	}
	for _, h := range e.headers {
		if header.Set(h.Name, string(h.Value)); strings.EqualFold(h.Name, "Host") {
			request.Host = string(h.Value)
		}
	}
	// An http.Client would follow redirects, and its errors quote both URLs.
	response, err := e.transport.RoundTrip(request)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %s", e.timeout)
	} else if err != nil {
		return errors.New(withoutAddress(err))
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status is the verdict
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("HTTP %d%s", response.StatusCode, knownCause(answer))
	if !retry.WorthRetrying(response.StatusCode) {
		return refusal{err}
	}
	pause := retryAfter(response.Header.Get("Retry-After"), answer)
	if pause <= 0 && response.StatusCode == http.StatusTooManyRequests {
		pause = e.throttled
	}
	return busy{err, pause}
}

func withoutAddress(err error) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return "its host is not in DNS"
	} else if ok {
		return "DNS does not answer for its host"
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	} else if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "its certificate is for another host"
	} else if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Err.Error()
	} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err.Error()
	}
	return "the connection broke, or the answer is not HTTP"
}

// knownCause picks out the fixed words by which Slack, PagerDuty, Discord and Telegram say what is wrong.
func knownCause(answer []byte) string {
	const causes = `invalid_(payload|token|blocks)|channel_(not_found|is_archived)|no_(service|team)|action_prohibited|` +
		`Invalid routing key|Event object is invalid|Unknown Webhook|Invalid Webhook Token|chat not found|migrate_to_chat_id`
	if cause := regexp.MustCompile(causes).Find(answer); cause != nil {
		return " (" + string(cause) + ")"
	}
	return ""
}

// retryAfter also reads the bodies of Discord and Telegram.
func retryAfter(header string, answer []byte) time.Duration {
	seconds, _ := strconv.ParseFloat(header, 64)
	if date, err := http.ParseTime(header); err == nil {
		seconds = time.Until(date).Seconds()
	}
	seconds = max(seconds, gjson.GetBytes(answer, "retry_after").Float(), gjson.GetBytes(answer, "parameters.retry_after").Float())
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
