package cli_test

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/slobench/slobench/harness/cli"
)

func ExampleMain() {
	status := cli.Main(context.Background(), []string{"rank"}, io.Discard, os.Stdout)
	fmt.Println("exit status", status)
	// Output:
	// slobench: accepts 1 arg(s), received 0
	//   usage: slobench rank RUN [flags]; see slobench rank --help
	// exit status 2
}
