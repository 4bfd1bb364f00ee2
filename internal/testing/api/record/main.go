// Record writes an outline of each public package to a directory. .ci/api runs it.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/sennit-go/sennit/internal/testing/api"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: record DIRECTORY")
	}
	importer := api.NewImporter()
	for _, path := range api.Packages {
		p, err := importer.Import(path)
		if err == nil {
			err = os.WriteFile(filepath.Join(os.Args[1], p.Name()+".txt"), []byte(api.Outline(p)), 0o644)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
