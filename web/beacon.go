// Package web holds what browsers get, embedded in the binary.
package web

import _ "embed" // for the beacon script

// Beacon is the script that reports a page view.
//
//go:embed beacon.js
var Beacon []byte
