package model

// Message is what one receiver is sent: a notice, or a digest of many that is led by the most urgent.
type Message struct {
	Notice
	Envelope
}

// Envelope is what a message has besides its notice.
type Envelope struct {
	// Thread is shared by the firings and the resolve of one alert or incident.
	Thread string `json:"thread,omitempty"`
	// Opens is set on the first firing of a thread.
	Opens bool `json:"opens,omitempty"`
	// Title and Lines are set on a digest.
	Title string   `json:"title,omitempty"`
	Lines []string `json:"lines,omitempty"`
}
