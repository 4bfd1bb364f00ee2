package main

import (
	"context"
	"strings"

	"github.com/sennit-go/sennit/internal/links/rdma"
	"github.com/sennit-go/sennit/internal/links/rdma/nic"
	"github.com/sennit-go/sennit/internal/settings"
	_ "github.com/sennit-go/sennit/rdma"
)

type infoRDMADevice struct {
	Name      string   `json:"name"`
	Addresses []string `json:"addresses"`
	Usable    bool     `json:"usable"`
	Reason    string   `json:"reason,omitempty"`
}

// addRDMA looks for devices even if the settings leave RDMA out, to say what they would give.
func (r *infoReport) addRDMA(ctx context.Context, set *settings.Settings) {
	devices, slower, err := rdma.Survey(nic.System)
	r.RDMADevices = []infoRDMADevice{}
	for _, d := range devices {
		each := infoRDMADevice{Name: d.Name, Addresses: []string{}, Usable: d.Err == nil}
		for _, a := range d.Addresses {
			each.Addresses = append(each.Addresses, a.Fabric.String()+" "+a.String())
		}
		if d.Err != nil {
			each.Reason = d.Err.Error()
		}
		r.RDMADevices = append(r.RDMADevices, each)
	}
	if slower != "" {
		r.Warnings = append(r.Warnings, "RDMA is slower than it could be: "+slower)
	}
	transport := infoTransport{Name: "rdma"}
	switch {
	case err != nil && len(devices) > 0:
		transport.Reason = "none of the devices can be used"
	case err != nil:
		transport.Reason = err.Error()
	case set.RDMA != settings.RDMAOff:
		transport = describeTransport(ctx, "rdma", true)
	case set.Encrypt == settings.EncryptNever:
		transport.Reason = "SENNIT_TRANSPORTS leaves it out"
	default:
		transport.Reason = "it is not encrypted; to use it, set SENNIT_TRANSPORTS=shm,rdma or SENNIT_ENCRYPT=never"
	}
	r.Transports = append(r.Transports, transport)
}

// rdmaTable gives nil if the host has no device.
func (r *infoReport) rdmaTable() (rows [][]string) {
	for _, d := range r.RDMADevices {
		if rows == nil {
			rows = [][]string{{"RDMA DEVICE", "USABLE"}}
		}
		if d.Usable {
			rows = append(rows, []string{d.Name, "yes: " + strings.Join(d.Addresses, ", ")})
		} else {
			rows = append(rows, []string{d.Name, "no: " + d.Reason})
		}
	}
	return rows
}
