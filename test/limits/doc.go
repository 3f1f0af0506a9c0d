// Package limits holds the real binary to docs/reference/limits.md, on Linux.
//
// TestLimits takes each bold figure from that page, gives the binary far more
// under a cap on memory and processor time, and looks for the figure in what it
// says. The flag -all adds the costly inputs. BenchmarkTargetScale compares each
// main job at its usual size with ten times that.
package limits
