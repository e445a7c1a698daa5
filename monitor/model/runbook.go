package model

// Kind says how urgent the entry is, and how it ends.
func (e Entry) Kind() string {
	switch {
	case e.Event:
		return string(e.Severity) + ", an event"
	case e.Code.NeedsAck():
		return string(e.Severity) + ", open until acknowledged"
	}
	return string(e.Severity) + ", open while it lasts"
}
