package main

import (
	"errors"
	"fmt"

	"github.com/sennit-go/sennit/internal/gpu"
)

type infoCUDA struct {
	Version string   `json:"version,omitempty"`
	GPUs    []string `json:"gpus"`
	Reason  string   `json:"reason,omitempty"`
}

func describeCUDA() infoCUDA {
	version, names, err := gpu.Devices()
	if err == nil && len(names) == 0 {
		err = errors.New("the driver shows no GPU")
	}
	if err != nil {
		return infoCUDA{Version: version, GPUs: []string{}, Reason: err.Error()}
	}
	return infoCUDA{Version: version, GPUs: names}
}

func (c infoCUDA) table() [][]string {
	rows := [][]string{{"GPU", "USABLE"}}
	if c.Reason != "" {
		return append(rows, []string{"-", "no: " + c.Reason})
	}
	for i, name := range c.GPUs {
		rows = append(rows, []string{fmt.Sprint(i, " ", name), "yes, with CUDA " + c.Version})
	}
	return rows
}
