// Package jobs tests package job with a real process for each rank.
package jobs
