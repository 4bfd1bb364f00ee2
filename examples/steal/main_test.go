package main

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"

	"github.com/sennit-go/sennit/examples/internal/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, main) }

func TestItCountsThePrimes(t *testing.T) {
	for _, c := range []struct {
		ranks, tasks     int
		transports, want string
	}{
		{1, 10, "", "1229 primes below 10000"},
		{4, 100, "", "9592 primes below 100000"},
		{3, 100, "tcp", "9592 primes below 100000"},
		{3, 1, "", "168 primes below 1000"},
	} {
		o := jobtest.Run(t, c.ranks, c.transports, "-tasks", strconv.Itoa(c.tasks))
		shares, found := strings.CutPrefix(o.Stdout, "verified "+c.want+"; the ranks took ")
		if !found || o.Status != 0 || o.Stderr != "" || len(strings.Fields(shares)) != c.ranks+1 {
			t.Errorf("%+v gave %+v", c, o)
		}
	}
}

func TestVerifyFindsDamage(t *testing.T) {
	results := func(first, second uint64) []byte {
		return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, first), second)
	}
	if primes, err := verify(results(168, 135), []int{1, 1}); primes != 303 || err != nil {
		t.Errorf("got %d, %v", primes, err)
	}
	if _, err := verify(results(168, 0), []int{1, 1}); err == nil {
		t.Error("a lost result passed")
	}
	if _, err := verify(results(168, 135), []int{2, 1}); err == nil {
		t.Error("a task that was done twice passed")
	}
}
