package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// These ports are below the kernel's ephemeral range and are no service's default, so they are
// free on every loopback address that nothing else has picked.
const (
	mysqlPort   = 23306
	servicePort = 23307
	// Kafka refuses two listeners on one port, even on different addresses.
	controllerPort = 23308
	sshPort        = 23309
	securePort     = 23310
)

// randomSubnet returns "127.a.b." clear of 127.0.x.x, where the system's own services listen.
func randomSubnet() string {
	return fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))
}

// FreeAddress returns a loopback ip:port to listen on. It is one of 16 million, picked at random,
// so unlike a port that was found free it is not handed to the next program that asks the kernel.
func FreeAddress() string { return randomAddress(servicePort) }

func randomAddress(port int) string {
	return net.JoinHostPort(randomSubnet()+strconv.Itoa(1+rand.IntN(254)), strconv.Itoa(port))
}

// claimSubnet reserves a subnet against other labs until release is called, by listening in it.
// The hosts' own sockets would not do, as they close when a host is killed.
func claimSubnet() (subnet string, release func(), err error) {
	for range 10 {
		subnet = randomSubnet()
		var claim net.Listener
		if claim, err = net.Listen("tcp", net.JoinHostPort(subnet+"254", strconv.Itoa(mysqlPort))); err == nil {
			return subnet, func() { _ = claim.Close() }, nil
		}
	}
	return "", nil, fmt.Errorf("no free loopback subnet: %w", err)
}
