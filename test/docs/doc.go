// Package docs tests README.md, CONTRIBUTING.md and the pages under docs: their samples, commands,
// names and links.
package docs
