// Inlined calls three deep, a generic function, a method and a closure. It imports nothing, so
// that only the runtime has to be compiled.
package main

var sink int

type counter struct{ step int }

func (c *counter) add(n int) {
	for i := 0; i < n; i++ {
		sink += i * c.step
	}
}

func middle(c *counter, n int) { c.add(n) }

//go:noinline
func outer(c *counter, n int) { middle(c, n) }

//go:noinline
func apply[T any](f func(T), value T) { f(value); sink++ }

func main() {
	c := &counter{sink + 3}
	apply(func(n int) { outer(c, n); sink++ }, 200_000_000)
}
