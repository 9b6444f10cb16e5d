// Cupo guards a quota at a third-party API. Run cupo --help for its commands.
package main

import (
	"os"

	"github.com/cupo-dev/cupo/ingest/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
