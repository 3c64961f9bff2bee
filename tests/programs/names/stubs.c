/* A library in which each call_NAME reaches NAME through a PLT stub. */
int first(void), second(void), address_taken(void);
int mangled(int) __asm__("_ZN5space4workEi");

static int implementation(void)
{
    return 1;
}

static int (*resolve(void))(void)
{
    return implementation;
}

__attribute__((visibility("hidden"), ifunc("resolve"))) int indirect(void);

#define CALLER(name, ...)                                                                          \
    int call_##name(void)                                                                          \
    {                                                                                              \
        return name(__VA_ARGS__) + 1;                                                              \
    }

CALLER(first)
CALLER(second)
CALLER(address_taken)
CALLER(mangled, 1)
CALLER(indirect)

/* A function that has a GOT slot anyway gets its stub in .plt.got. */
void *take_address(void)
{
    return address_taken;
}
