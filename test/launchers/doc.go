// Package launchers tests joining a job under real launchers, and under the variables of those that
// are not run. Every job runs in network namespaces. The tests have the build tag system.
package launchers
