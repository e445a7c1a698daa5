package model

// Proposal is a cluster as cdcwatch init would configure it. Names carry their ports.
type Proposal struct {
	Name, Master, Replica string
	Hosts                 []string
	// Connectors are those that dial any of the names.
	Connectors []string
	// Seen is what the servers have shown, and Guessed what a person should check.
	Seen, Guessed []string
}

// Names lists all that would get the cluster's login.
func (p Proposal) Names() []string {
	return append(ClusterPolicy{Master: p.Master, Replica: p.Replica}.Names(), p.Hosts...)
}
