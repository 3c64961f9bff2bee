/*
 * Functions whose code is equal, for a linker or a compiler to fold. Each has an inlined call of
 * its own. The file is compiled twice, with and without OTHER_UNIT.
 */
// clang-format off
#ifndef LINKAGE
#define LINKAGE
#endif
#define INLINED static inline __attribute__((always_inline))
#define KEPT __attribute__((noinline))

extern volatile long sink;
long from_other_unit(long n);

#ifdef OTHER_UNIT

INLINED void elm_step(long i) { sink += i * i; }
KEPT static long elm(long n) { for (long i = 0; i < n; i++) elm_step(i); return sink; }

long from_other_unit(long n) { return elm(n) + 1; }

#else

INLINED void hawthorn_step(long i) { sink += i * i; }
KEPT LINKAGE long hawthorn(long n) { for (long i = 0; i < n; i++) hawthorn_step(i); return sink; }

INLINED void oak_step(long i) { sink += i * i; }
KEPT LINKAGE long oak(long n) { for (long i = 0; i < n; i++) oak_step(i); return sink; }

INLINED void willow_step(long i) { sink += i * i; }
KEPT LINKAGE long willow(long n) { for (long i = 0; i < n; i++) willow_step(i); return sink; }

volatile long sink;

int main(void) { return (int)(hawthorn(sink) + oak(sink) + willow(sink) + from_other_unit(sink)); }

#endif
