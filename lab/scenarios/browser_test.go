//go:build lab && full

package scenarios

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"cdcwatch/lab"
	"cdcwatch/lab/install"
)

const wide, narrow = 1280, 390

// browser is a tab of headless Chromium.
type browser struct {
	*testing.T
	ctx context.Context
}

func openBrowser(ctx context.Context, t *testing.T, url string) browser {
	cache, err := install.Open(os.Stderr)
	need(t, err)
	chromium, err := cache.Chromium(ctx)
	need(t, err)
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(chromium.Path), chromedp.Env(chromium.Env...)}
	for _, flag := range strings.Fields("headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync") {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(endBrowser)
	ctx, endTab := chromedp.NewContext(ctx)
	need(t, chromedp.Do(ctx)) // starts it; chromedp panics at a second start after one that failed
	b, console, ended := browser{t, ctx}, chromedp.Console(ctx), make(chan struct{})
	t.Cleanup(func() { endTab(); <-ended })
	go func() {
		defer close(ended)
		for message, err := range console {
			// Exceptions and breaches of the content policy come here. So do failed requests, which a test may cause.
			if err == nil && !strings.Contains(message.Text, "net::ERR_") {
				t.Errorf("the console has: %s", message)
			}
		}
	}()
	_, err = chromedp.Call(ctx, emulation.SetScrollbarsHidden, emulation.SetScrollbarsHiddenParams{Hidden: true})
	need(t, err)
	b.do(chromedp.EmulateViewport(wide, 700), chromedp.Navigate(url))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	need(b, chromedp.Do(b.ctx, steps...))
}

// holds waits until an expression is true.
func (b browser) holds(expression string) {
	b.Helper()
	need(b, lab.Until(b.ctx, expression, func() (bool, error) {
		held, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return held || err != nil, err
	}))
}

// shows waits until one of the elements that the selector finds has all the words in its text.
func (b browser) shows(selector string, words ...string) {
	b.Helper()
	need(b, lab.Until(b.ctx, fmt.Sprintf("%s to show %q", selector, words), func() (bool, error) {
		texts, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector)))
		for _, text := range texts {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				return true, nil
			}
		}
		return false, cmp.Or(err, fmt.Errorf("it shows %.500q", texts))
	}))
}

func (b browser) click(selector string) {
	b.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.querySelector(%q).click()", selector)))
}

// look checks that the page fits a desk and a phone. With -artifacts, the screenshots are kept.
func (b browser) look(name string) {
	b.Helper()
	for _, width := range []int64{narrow, wide} {
		b.do(chromedp.EmulateViewport(width, 700), chromedp.Evaluate[chromedp.Void]("scrollTo(0, 0)"))
		b.holds(fmt.Sprint("document.documentElement.scrollWidth === ", width))
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			need(b, err)
			png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			need(b, err)
			need(b, os.WriteFile(filepath.Join(b.ArtifactDir(), fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), png, 0o644))
		}
	}
}
