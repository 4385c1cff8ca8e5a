//go:build noengine

package testcluster

// Loading the engine needs the C library. Without it the binary is static.
const engineIncluded = false
