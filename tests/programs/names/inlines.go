package main

import "os"

var sink int

func innermost(n int) { sink += n * n }

//go:noinline
func cold(n int) { innermost(n) }

func main() { cold(len(os.Args)) }
