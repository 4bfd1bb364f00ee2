package chart

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

type shape struct {
	Points string `xml:"points,attr"`
	Class  string `xml:"class,attr"`
	D      string `xml:"d,attr"`
}

type group struct {
	Colour  string   `xml:"stroke,attr"`
	Texts   []string `xml:"text"`
	Paths   []shape  `xml:"path"`
	Band    shape    `xml:"polygon"`
	Medians shape    `xml:"polyline"`
	Groups  []group  `xml:"g"`
}

func TestPointsLieOnLogarithmicAxes(t *testing.T) {
	svg := Draw("a <title>", []Point{
		{"halo", "two", 64 << 20, 4, 2, 100}, {"halo", "two", 1, 0.25, 0.25, 0.5}, {"halo", "two", 8 << 10, 1, 0.5, 2},
		{"barrier", "eight", 0, 1, 0.5, 2},
	})
	var picture group
	if err := xml.Unmarshal(svg, &picture); err != nil || len(picture.Groups) != 4 || strings.Contains(string(svg), "Inf") || strings.Contains(string(svg), "NaN") {
		t.Fatalf("%v:\n%s", err, svg)
	}
	legend, halo, barrier := picture.Groups[:2], picture.Groups[2], picture.Groups[3]
	for _, c := range [][2]string{
		{halo.Groups[0].Medians.Points, " 6.0,128.0 94.0,64.0 182.0,0.0"},
		{halo.Groups[0].Band.Points, "182.0,32.0 94.0,96.0 6.0,128.0  6.0,96.0 94.0,32.0 182.0,0.0"},
		{strings.Join(halo.Texts, ","), "halo,1/4,1/2,1,2,4,1 B,1 KiB,1 MiB,64 MiB"},
		{barrier.Groups[0].Band.Points, "125.3,128.0  125.3,0.0"},
		{strings.Join(barrier.Texts, ","), "barrier,1/2,1,2"},
		{barrier.Groups[0].Colour, legend[1].Colour},
		{picture.Texts[0], "a <title>"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	if !slices.Contains(halo.Paths, shape{Class: "one", D: "M0 64.0H188"}) || legend[0].Colour == legend[1].Colour {
		t.Errorf("there is no line at 1, or two lines look alike:\n%s", svg)
	}
}
