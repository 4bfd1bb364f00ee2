// Package run holds the tests of "sennit run", which drive the built command as a user does.
package run
