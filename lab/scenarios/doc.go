// Package scenarios tests the real binary against real servers.
//
// The core scenarios need the build tag lab, and the rest the tags lab and full.
// Those that need MariaDB also have the tag mariadb. Those whose names start with TestMySQL need MySQL itself.
package scenarios
