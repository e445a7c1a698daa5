package connect

// Apart returns a client for each of the URLs alone, in their order.
func (c *Client) Apart() (clients []*Client) {
	for _, root := range c.options.URLs {
		options := c.options
		options.URLs = []string{root}
		clients = append(clients, &Client{options: options, http: c.http})
	}
	return clients
}
