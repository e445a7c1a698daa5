// Package alerts tests the real daemon's delivery, and the real Alertmanager. It needs no MySQL and no Kafka.
package alerts
