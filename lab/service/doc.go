// Package service tests the unit and the packages under a real systemd. It needs the build tags lab and full, and root.
package service
