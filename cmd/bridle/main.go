// Bridle runs an LLM agent, governed by a recipe and extended by sandboxed
// WebAssembly guests. docs/reference/cli.md describes its commands.
package main

import (
	"os"

	"github.com/bridle/bridle/cmd/bridle/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
