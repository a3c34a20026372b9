// Command slobench runs the suites without a Go toolchain, and works on their results.
package main

import (
	"context"
	"os"

	"github.com/slobench/slobench/harness/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
}
