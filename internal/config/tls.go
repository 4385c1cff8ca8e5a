package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Config returns the listener's settings, or nil for a nil receiver.
func (t *ServerTLS) Config() *tls.Config {
	if t == nil {
		return nil
	}
	return t.loaded
}

// ConfigFor returns the settings with which to dial a host, or nil for a nil receiver.
func (t *ClientTLS) ConfigFor(host string) *tls.Config {
	if t == nil {
		return nil
	}
	settings := t.loaded.Clone()
	if settings.ServerName == "" {
		settings.ServerName = host
	}
	return settings
}

func (t *ServerTLS) load(dir string) error {
	pair, err := loadKeyPair(dir, t.CertFile, t.KeyFile)
	if err != nil {
		return err
	}
	t.loaded = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: pair}
	if t.ClientCAFile != "" {
		t.loaded.ClientAuth = tls.RequireAndVerifyClientCert
		t.loaded.ClientCAs, err = loadAuthorities(resolve(dir, t.ClientCAFile))
	}
	return err
}

func (t *ClientTLS) load(dir string) (err error) {
	t.loaded = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CertFile != "" || t.KeyFile != "" {
		if t.loaded.Certificates, err = loadKeyPair(dir, t.CertFile, t.KeyFile); err != nil {
			return err
		}
	}
	if t.CAFile != "" {
		t.loaded.RootCAs, err = loadAuthorities(resolve(dir, t.CAFile))
	}
	return err
}

func loadKeyPair(dir, certFile, keyFile string) ([]tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("both cert_file and key_file are needed")
	}
	pair, err := tls.LoadX509KeyPair(resolve(dir, certFile), resolve(dir, keyFile))
	return []tls.Certificate{pair}, err
}

func loadAuthorities(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return pool, nil
}
