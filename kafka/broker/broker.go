// Package broker reads topics straight from Kafka.
//
// It uses only kafka-go's protocol: DialLeader and Reader would create a missing topic.
package broker

import (
	"crypto/tls"
	"errors"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// Access is how to log in to brokers.
type Access struct {
	TLS  *tls.Config
	SASL sasl.Mechanism
}

// NewAccess takes the name of a SASL mechanism in lower case, or none.
func NewAccess(tlsConfig *tls.Config, mechanism, user, password string) (access Access, err error) {
	access.TLS = tlsConfig
	switch mechanism {
	case "plain":
		access.SASL = plain.Mechanism{Username: user, Password: password}
	case "scram-sha-256":
		access.SASL, err = scram.Mechanism(scram.SHA256, user, password)
	case "scram-sha-512":
		access.SASL, err = scram.Mechanism(scram.SHA512, user, password)
	}
	if err != nil {
		// The library's error quotes the password.
		return Access{}, errors.New("the user or password holds characters that SCRAM forbids")
	}
	return access, nil
}
