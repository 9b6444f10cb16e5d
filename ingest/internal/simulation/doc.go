// Package simulation holds a seeded test that drives the real engine and stores
// through crashes, outages and clock steps, and checks every reply against books
// of its own.
package simulation
