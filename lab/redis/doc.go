// Package redis holds the tests of cdcwatch against real Redis servers and real clients.
// They need the build tag lab, and most of them also full.
package redis
