// Package e2e tests the built cupo binary, as its users run it.
package e2e
