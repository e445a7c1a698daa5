package mysql

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

// TrustNames returns a config that accepts a certificate for any of the names that a cluster
// goes by. Hosts are dialled by address, and which name leads to which host changes.
func TrustNames(base *tls.Config, names func() []string) *tls.Config {
	if base == nil || base.ServerName != "" || base.InsecureSkipVerify {
		return base
	}
	config := base.Clone()
	config.InsecureSkipVerify = true // replaced by the check below
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf, options := state.PeerCertificates[0], x509.VerifyOptions{Roots: base.RootCAs, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := leaf.Verify(options)
		if err == nil {
			accepted := names()
			for _, name := range accepted {
				if leaf.VerifyHostname(name) == nil {
					return nil
				}
			}
			err = fmt.Errorf("it is valid for none of %v; set tls.server_name", accepted)
		}
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	return config
}
