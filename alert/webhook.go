package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/retry"
)

const postTimeout = 15 * time.Second

// Webhook posts each notice as one JSON object.
type Webhook struct{ url string }

// NewWebhook returns a receiver for a URL. The URL may be a credential, and appears in no error.
func NewWebhook(url string) *Webhook { return &Webhook{url} }

// Send makes one attempt.
func (w *Webhook) Send(ctx context.Context, notice model.Notice) error {
	body, err := json.Marshal(notice)
	if err != nil {
		return retry.Permanent(err)
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return retry.Permanent(errors.New("its url is not valid"))
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "cdcwatch")
	if login := request.URL.User; login != nil {
		password, _ := login.Password()
		request.SetBasicAuth(login.Username(), password)
	}
	// An http.Client would follow redirects, and its errors quote both URLs.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // lets the connection be used again
	if response.StatusCode/100 == 2 {
		return nil
	}
	if err = fmt.Errorf("HTTP %d", response.StatusCode); !retry.WorthRetrying(response.StatusCode) {
		return retry.Permanent(err)
	}
	return err
}
