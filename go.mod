module github.com/sennit-go/sennit

go 1.26.0

require golang.org/x/sys v0.50.0
