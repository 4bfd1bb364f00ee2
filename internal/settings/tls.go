package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

func (s *Settings) resolveTLS(given *tls.Config) (err error) {
	var files [3]string
	set := 0
	for i, variable := range []string{"SENNIT_TLS_CERT", "SENNIT_TLS_KEY", "SENNIT_TLS_CA"} {
		source := "default"
		if given != nil {
			source = "config"
		} else if files[i] = os.Getenv(variable); files[i] != "" {
			source = "environment"
			set++
		}
		s.Origins = append(s.Origins, Origin{variable, files[i], source})
	}
	switch {
	case given != nil && given.MaxVersion != 0 && given.MaxVersion < tls.VersionTLS13:
		return errors.New("Config.TLS has a MaxVersion below TLS 1.3, which is the only one accepted")
	case set == 0:
		s.TLS = given
	case set < len(files):
		return errors.New("SENNIT_TLS_CERT, SENNIT_TLS_KEY and SENNIT_TLS_CA go together: each accepts the path of a PEM file")
	default:
		s.TLS, err = mutualTLS(files[0], files[1], files[2])
	}
	return err
}

// mutualTLS trusts any node whose certificate the authority signed. Names are not compared, as a
// node has many addresses and is known by its identity.
func mutualTLS(certFile, keyFile, caFile string) (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("SENNIT_TLS_CERT and SENNIT_TLS_KEY accept a PEM certificate and its key: %w", err)
	}
	authorities, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("SENNIT_TLS_CA accepts a file of PEM certificates: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("SENNIT_TLS_CA accepts a file of PEM certificates, and %q has none", caFile)
	}
	return &tls.Config{
		Certificates:       []tls.Certificate{pair},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // VerifyConnection does it, for both roles
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return errors.New("the other node has no certificate")
			}
			options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		},
	}, nil
}
