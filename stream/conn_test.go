package stream_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"golang.org/x/net/nettest"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/stream"
)

func TestConn(t *testing.T) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			p := newPair(t, sennit.Config{Transports: transport}, stream.Config{})
			dialer := stream.Dialer{Node: p.client, Name: "test"}
			nettest.TestConn(t, func() (near, far net.Conn, stop func(), err error) {
				if near, err = dialer.Dial(p.ctx, p.server.HostPort()); err == nil {
					far, err = p.listener.Net().Accept()
				}
				return near, far, func() { _, _ = near.Close(), far.Close() }, err
			})
		})
	}
}

func TestConnHalfCloses(t *testing.T) {
	p := newPair(t, sennit.Config{}, small)
	first, second := p.open()
	near, far := first.Conn(), second.Conn()
	for _, way := range [][2]net.Conn{{near, far}, {far, near}} {
		sent := random(100_000)[0]
		_, err := way[0].Write(sent)
		p.check(errors.Join(err, way[0].(interface{ CloseWrite() error }).CloseWrite()))
		if got, err := io.ReadAll(way[1]); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("got %d bytes of %d: %v", len(got), len(sent), err)
		}
	}
}

func TestHTTP(t *testing.T) {
	body := random(3 << 20)[0]
	overEach(t, stream.Config{}, func(p *pair) {
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			got, err := io.ReadAll(r.Body)
			if _, _, addrErr := net.SplitHostPort(r.RemoteAddr); err != nil || addrErr != nil {
				p.Errorf("reading: %v; the address: %v", err, addrErr)
			}
			_, _ = w.Write(got)
		})}
		served := start(func() error { return server.Serve(p.listener.Net()) })
		client := http.Client{Transport: &http.Transport{DialContext: stream.Dialer{Node: p.client, Name: "test"}.DialContext}}
		var results []<-chan error
		for range 4 {
			results = append(results, start(func() error {
				for _, size := range []int{0, 1, len(body), 100} {
					response, err := client.Post("http://"+p.server.HostPort(), "", bytes.NewReader(body[:size]))
					if err != nil {
						return err
					}
					got, err := io.ReadAll(response.Body)
					if err = errors.Join(err, response.Body.Close()); err != nil || !bytes.Equal(got, body[:size]) {
						return fmt.Errorf("an echo of %d bytes gave %d: %v", size, len(got), err)
					}
				}
				return nil
			}))
		}
		for _, result := range results {
			p.check(<-result)
		}
		client.CloseIdleConnections()
		p.check(server.Shutdown(p.ctx))
		p.want(<-served, http.ErrServerClosed)
	})
}
