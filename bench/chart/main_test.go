package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBarsFollowTheRatios(t *testing.T) {
	path := filepath.Join(t.TempDir(), "coll.json")
	report := `{"suite":"coll","rows":[{"transport":"shm","ranks":2,"test":"<a>","ratio":0.5},{"transport":"shm","ranks":8,"test":"b","bytes":8,"ratio":1.2}]}`
	if err := os.WriteFile(path, []byte(report), 0o600); err != nil {
		t.Fatal(err)
	}
	sections, err := read([]string{path})
	if err != nil || len(sections) != 2 {
		t.Fatal(sections, err)
	}
	var out strings.Builder
	draw(&out, sections)
	var picture struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(out.String()), &picture); err != nil || len(picture.Rects) != 3 || picture.Rects[1].Width != "150" || picture.Rects[2].Width != "360" {
		t.Errorf("%v: %+v", err, picture)
	}
	if _, err := read(nil); err == nil {
		t.Error("nothing was drawn, with no error")
	}
}
