// Package scenarios tests the real binary against real servers.
//
// The core scenarios need the build tag lab, and the rest the tags lab and full.
// Tests whose names start with TestMySQL need MySQL itself, not MariaDB.
package scenarios
