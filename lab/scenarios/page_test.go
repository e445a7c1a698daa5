//go:build lab && full

package scenarios

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"cdcwatch/lab"
)

// lane selects the row of the diagram that a host is in.
func lane(host *lab.Host) string { return fmt.Sprintf(`.lane:has([data-host="%s"])`, host.Address()) }

func TestPageFollowsASwitch(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Name: "shop"})
	const markup = `<img src=x onerror="window.hacked=1">&amp;`
	hostile := s.connect(s.a, lab.ConnectorOptions{Name: "shop-" + markup})
	plain := s.connect(s.b, lab.ConnectorOptions{Name: "shop-search", Dial: s.ReplicaName})
	s.heal(hostile, s.a)
	page := openBrowser(s.ctx, t, s.watch.URL)
	page.shows(lane(s.a)+" .host", "master")
	page.shows(lane(s.a), s.MasterName, hostile.Name, "attached")
	page.shows(lane(s.b), s.ReplicaName, plain.Name, "follows "+s.a.Address())
	page.holds(`document.querySelectorAll(".wires .replication, .wires .reads, .wires .leads").length === 5`)
	page.look("calm")

	// The hold keeps the drift in view for as long as the test needs it.
	s.command(0, "hold shop --for 1h --reason <b>ALTER</b>")
	s.switchTo(s.b)
	s.check(s.PointReplica(s.a))
	page.shows(lane(s.b)+" .host.master", s.b.Address())
	page.shows(lane(s.a)+" .reader.warning", hostile.Name, "drift", "its name leads to "+s.b.Address())
	page.shows(lane(s.b)+" .reader.warning", plain.Name, "drift")
	page.holds(`document.querySelectorAll(".wires .belongs").length === 2 && document.title.includes("warning")`)
	page.shows("#findings .finding", "drift", hostile.Name)
	page.shows("#holds", "<b>ALTER</b>", "cdcwatch release shop")
	page.shows("#incident li", "switchover")
	page.click(lane(s.a) + " .reader")
	page.shows("tr.open", hostile.Name, "kept back by a hold")
	page.shows("tr.details", "RUNNING", "gtid", "<b>ALTER</b>")
	page.look("drift")

	s.command(0, "release shop")
	page.shows(lane(s.b)+" .reader.ok", hostile.Name)
	page.shows(lane(s.a)+" .reader.ok", plain.Name)
	page.shows("#incident", "switchover", "move_began", "resume", "restarted", "resolved")
	page.holds(`!document.querySelector(".wires .belongs, #holds *, #stale *")`)
	page.look("healed")
	page.holds(`!window.hacked && !document.querySelector("main img")`)
	page.holds(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin + "/"))`)

	s.watch.Kill()
	page.shows("#stale", "does not answer")
	page.shows(lane(s.b), hostile.Name)
	page.look("stale")
	s.restartDaemon()
	page.shows("#pulse", "Live")
	s.healed(hostile, s.b)

	s.b.Kill()
	page.shows(lane(s.b)+" .host", "down")
	page.shows(".cluster .heading", "master_down")
	page.holds(`document.querySelector(".wires .broken")`)
	page.look("down")
}

func TestPageWithAThousandConnectors(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	cluster, watch := startFleet(t, 1000)
	page := openBrowser(ctx, t, watch.URL)
	page.shows(".reader.stack", "1,000 connectors")
	switchFleet(t, cluster, watch)
	page.shows(lane(cluster.Hosts[0])+" .stack.warning", "1,000 connectors", "drift")
	page.shows("#findings .more", "997 more with drift")
	page.shows("#incident li", "drift", "999 more")
	page.holds(`document.querySelectorAll("*").length < 2000`)
	page.look("fleet")

	page.click(".pager .button")
	page.shows(".pager", "21 to 40 of 1,000")
	page.do(chromedp.SendKeys("#search", "DRIFT -987"))
	page.shows(".pager", "1 connector, selected from 1,000")
	page.shows("tbody tr", cluster.Name+"-987")
}
