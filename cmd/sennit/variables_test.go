package main

import (
	"slices"
	"testing"

	"github.com/sennit-go/sennit/internal/settings"
)

func TestUnknownVariablesGetTheNearestName(t *testing.T) {
	set, err := settings.Resolve(settings.Given{NoAuth: true})
	if err != nil {
		t.Fatal(err)
	}
	environment := []string{"PATH=/bin", "SENNIT_SECRET=x", "SENNIT_BUFFER=1G", "SENNIT_POOL=8G", "SENNIT_POOLS=8G", "SENNIT_SECERT=x", "SENNIT_LOSTAFTER=1s", "sennit_ports=1",
		"SENNIT_RANK=0", "SENNIT_SIZE=2", "SENNIT_LOCAL_RANK=0", "SENNIT_ROOT=a", "SENNIT_JOB=j", "SENNIT_JOIN_TIMEOUT=1m", "SENNIT_JOINED=1", "SENNIT_JOINTIMEOUT=1m"}
	want := []string{
		"SENNIT_JOINTIMEOUT is not a setting; the nearest is SENNIT_JOIN_TIMEOUT",
		"SENNIT_LOSTAFTER is not a setting; the nearest is SENNIT_LOST_AFTER",
		"SENNIT_POOLS is not a setting; the nearest is SENNIT_POOL",
		"SENNIT_SECERT is not a setting; the nearest is SENNIT_SECRET",
		"sennit_ports is not a setting; the nearest is SENNIT_PORTS",
	}
	if got := unknownVariables(environment, set.Origins); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
