/* Built without reordering, so that each static function follows an exported one. */
volatile int sink;

static void first_static(void), second_static(int count);

void first_export(void)
{
    first_static();
    sink++;
}

__attribute__((noinline)) static void first_static(void)
{
    sink += 3;
}

void second_export(void)
{
    second_static(sink);
    sink++;
}

__attribute__((noinline)) static void second_static(int count)
{
    while (count--)
        first_export();
}
