package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sennit-go/sennit"
	"github.com/sennit-go/sennit/internal/base/safe"
	"github.com/sennit-go/sennit/internal/links/tcp"
	"github.com/sennit-go/sennit/internal/mesh/handshake"
	"github.com/sennit-go/sennit/internal/settings"
	"github.com/sennit-go/sennit/internal/tools/cli"
	"github.com/sennit-go/sennit/internal/tools/measure"
	"github.com/sennit-go/sennit/internal/wire/address"
)

const transportTestTime = 10 * time.Second

type infoReport struct {
	Platform    string            `json:"platform"`
	Go          string            `json:"go"`
	Protocol    uint16            `json:"protocol"`
	Interfaces  []infoInterface   `json:"interfaces"`
	Transports  []infoTransport   `json:"transports"`
	CUDA        infoCUDA          `json:"cuda"`
	RDMADevices []infoRDMADevice  `json:"rdma_devices"`
	Settings    []settings.Origin `json:"settings"`
	Warnings    []string          `json:"warnings"`
}

type infoInterface struct {
	Name    string     `json:"name"`
	IP      netip.Addr `json:"ip"`
	Offered bool       `json:"offered"`
	Reason  string     `json:"reason,omitempty"`
}

type infoTransport struct {
	Name   string `json:"name"`
	Usable bool   `json:"usable"`
	Reason string `json:"reason,omitempty"`
}

func infoCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "info",
		Short: "Show this host's interfaces, its usable transports and GPUs, and each setting with its source",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			report, err := gatherInfo(c.Context())
			if err != nil {
				return err
			} else if asJSON {
				return cli.WriteJSON(c.OutOrStdout(), report)
			}
			return report.write(c.OutOrStdout(), c.ErrOrStderr())
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func gatherInfo(ctx context.Context) (*infoReport, error) {
	set, err := settings.Resolve(settings.Given{})
	if err != nil {
		return nil, err
	}
	locals, err := tcp.System{}.Locals()
	if err != nil {
		return nil, err
	}
	report := &infoReport{
		Platform: runtime.GOOS + "/" + runtime.GOARCH, Go: runtime.Version(), Protocol: handshake.Spoken.Most,
		Interfaces: describeInterfaces(locals, set),
		Transports: []infoTransport{describeTransport(ctx, "shm", set.Shm), describeTransport(ctx, "tcp", set.TCP)},
		CUDA:       describeCUDA(),
		Settings:   set.Origins,
		Warnings:   unknownVariables(os.Environ(), set.Origins),
	}
	if len(locals) > 0 && len(address.Choose(locals, set.Interfaces)) == 0 {
		report.Warnings = append(report.Warnings, "SENNIT_INTERFACES selects none of this host's addresses")
	}
	report.addRDMA(ctx, set)
	return report, ctx.Err()
}

// describeInterfaces says which addresses a node that listens on every interface would put in its own.
func describeInterfaces(locals []address.Local, set *settings.Settings) []infoInterface {
	chosen, list := address.Choose(locals, set.Interfaces), []infoInterface{}
	for _, local := range locals {
		each := infoInterface{Name: local.Interface, IP: local.IP}
		switch at := slices.Index(chosen, local); {
		case at >= 0 && at+len(set.Advertise) < address.MostCandidates:
			each.Offered = true
		case at >= 0:
			each.Reason = fmt.Sprintf("an address lists at most %d places", address.MostCandidates)
		case !set.Interfaces.Allows(local):
			each.Reason = "SENNIT_INTERFACES leaves it out"
		case local.IP.IsLoopback():
			each.Reason = "one loopback address is enough"
		default:
			each.Reason = "link-local, and there is a better one"
		}
		list = append(list, each)
	}
	return list
}

func describeTransport(ctx context.Context, name string, allowed bool) infoTransport {
	if !allowed {
		return infoTransport{Name: name, Reason: "SENNIT_TRANSPORTS leaves it out"}
	} else if err := tryTransport(ctx, name); err != nil {
		return infoTransport{Name: name, Reason: err.Error()}
	}
	return infoTransport{Name: name, Usable: true}
}

// tryTransport makes a round trip between two nodes on loopback that have only that transport.
func tryTransport(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, transportTestTime)
	defer cancel()
	config := measure.Loopback(name, "")
	listener, err := sennit.New(config)
	if err != nil {
		return err
	}
	defer measure.CloseNow(listener)
	config.Listen = ""
	dialler, err := sennit.New(config)
	if err != nil {
		return err
	}
	defer measure.CloseNow(dialler)
	peer, err := dialler.TryDial(ctx, listener.Addr())
	if failed, ok := errors.AsType[*sennit.DialError](err); ok && len(failed.Tried) > 0 {
		return failed.Tried[0].Err
	} else if err != nil {
		return err
	}
	if _, err = peer.Ping(ctx); err == nil && peer.Stats().Transport != name {
		return fmt.Errorf("two nodes on this host could not connect over it, and used %s", peer.Stats().Transport)
	}
	return err
}

func (r *infoReport) write(out, warnings io.Writer) error {
	answer := func(yes bool, reason string) string {
		if yes {
			return "yes"
		}
		return "no: " + reason
	}
	interfaces := [][]string{{"INTERFACE", "ADDRESS", "OFFERED"}}
	for _, each := range r.Interfaces {
		interfaces = append(interfaces, []string{each.Name, each.IP.String(), answer(each.Offered, each.Reason)})
	}
	transports := [][]string{{"TRANSPORT", "USABLE"}}
	for _, each := range r.Transports {
		transports = append(transports, []string{each.Name, answer(each.Usable, each.Reason)})
	}
	origins := [][]string{{"SETTING", "VALUE", "SOURCE"}}
	for _, each := range r.Settings {
		origins = append(origins, []string{each.Variable, cmp.Or(each.Value, "-"), each.Source})
	}
	fmt.Fprintf(out, "Sennit, protocol %d, %s, %s\n", r.Protocol, r.Platform, r.Go)
	for _, rows := range [][][]string{interfaces, r.rdmaTable(), transports, r.CUDA.table(), origins} {
		if rows == nil {
			continue
		}
		fmt.Fprintln(out)
		if err := cli.WriteTable(out, 0, rows); err != nil {
			return err
		}
	}
	for _, warning := range r.Warnings {
		fmt.Fprintln(warnings, "warning:", safe.Printable(warning))
	}
	return nil
}
