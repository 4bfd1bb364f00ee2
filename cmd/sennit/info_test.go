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
	environment := []string{"PATH=/bin", "SENNIT_SECRET=x", "SENNIT_BUFFER=1G", "SENNIT_SECERT=x", "SENNIT_LOSTAFTER=1s", "sennit_ports=1"}
	want := []string{
		"SENNIT_LOSTAFTER is not a setting; the nearest is SENNIT_LOST_AFTER",
		"SENNIT_SECERT is not a setting; the nearest is SENNIT_SECRET",
		"sennit_ports is not a setting; the nearest is SENNIT_PORTS",
	}
	if got := unknownVariables(environment, set.Origins); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
