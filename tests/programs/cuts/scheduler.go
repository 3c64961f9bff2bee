// Keeps Go's runtime busy on its system stacks: it starts goroutines, which grow and yield.
package main

import (
	"runtime"
	"sync"
	"syscall"
)

func grow(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + room[3]
}

func main() {
	var usage syscall.Rusage
	for usage.Utime.Nano()+usage.Stime.Nano() < 6e8 {
		var group sync.WaitGroup
		for i := 0; i < 100; i++ {
			group.Add(1)
			go func(depth int) {
				grow(depth)
				runtime.Gosched()
				group.Done()
			}(i % 8)
		}
		group.Wait()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
