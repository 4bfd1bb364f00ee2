package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/sennit-go/sennit/internal/inspect"
	"github.com/sennit-go/sennit/internal/tools/diagnose"
)

func (o *statusOptions) watchNodes(ctx context.Context, out *os.File) (err error) {
	var nodes []inspect.Node
	for {
		if nodes, err = o.query.Sample(ctx, nodes); err != nil {
			return err
		}
		if err := o.draw(out, diagnose.NewView(nodes)); err != nil {
			return err
		}
		select {
		case <-time.After(o.interval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// draw replaces the last view on a terminal, and elsewhere follows it.
func (o *statusOptions) draw(out *os.File, view diagnose.View) error {
	if o.json {
		return json.NewEncoder(out).Encode(view)
	}
	heading := "sennit status at " + time.Now().Format(time.TimeOnly)
	width, height, err := term.GetSize(int(out.Fd()))
	if err != nil || width < 2 || height < 2 || os.Getenv("TERM") == "dumb" {
		_, err := fmt.Fprintf(out, "%s\n\n%s\n\n", heading, view.Text())
		return err
	}
	// A screen is cut at the bottom, so here the findings come first.
	text := heading + "\n\n"
	if len(view.Findings) > 0 {
		text += wrap(view.FindingsText(), width-1) + "\n\n"
	}
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	lines := fit(text+view.NodesText(), width-1, height-1)
	_, err = io.WriteString(out, home+strings.Join(lines, clearLine+"\n")+clearLine+"\n"+clearBelow)
	return err
}

func wrap(text string, width int) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		runes := []rune(line)
		for ; len(runes) > width; runes = runes[width:] {
			lines = append(lines, string(runes[:width]))
		}
		lines = append(lines, string(runes))
	}
	return strings.Join(lines, "\n")
}

// fit cuts text to a screen, since one that wraps or scrolls cannot be redrawn.
func fit(text string, width, height int) []string {
	lines := strings.Split(text, "\n")
	if len(lines) > height {
		lines = append(lines[:height-1], fmt.Sprintf("and %d more lines: run without --watch, or with --pid", len(lines)-height+1))
	}
	for i, line := range lines {
		if runes := []rune(line); len(runes) > width {
			lines[i] = string(runes[:width])
		}
	}
	return lines
}
