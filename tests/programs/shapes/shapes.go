// A goroutine with a known stack, gated as gate.h describes.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

var tid, hot, done int32

//go:noinline
func spin() {
	atomic.StoreInt32(&hot, 1)
	for atomic.LoadInt32(&done) == 0 {
	}
}

//go:noinline
func middle() {
	spin()
}

func outer() {
	runtime.LockOSThread()
	// The runtime preempts with SIGURG, whose handler would add stacks of its own.
	const block = 0
	signals := uint64(1) << (syscall.SIGURG - 1)
	syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, block, uintptr(unsafe.Pointer(&signals)), 0, 8, 0, 0)
	atomic.StoreInt32(&tid, int32(syscall.Gettid()))
	middle()
}

func rename(name string) {
	path := fmt.Sprintf("/proc/self/task/%d/comm", atomic.LoadInt32(&tid))
	if err := os.WriteFile(path, []byte(name), 0); err != nil {
		panic(err)
	}
}

// The spinning goroutine is all but the only user of CPU.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	runtime.GOMAXPROCS(4)
	debug.SetGCPercent(-1)
	go outer()
	for atomic.LoadInt32(&hot) == 0 {
		time.Sleep(time.Millisecond)
	}
	rename("goroutine")
	for end := cpuTime() + 350*time.Millisecond; cpuTime() < end; {
		time.Sleep(10 * time.Millisecond)
	}
	rename("ungated")
	atomic.StoreInt32(&done, 1)
}
