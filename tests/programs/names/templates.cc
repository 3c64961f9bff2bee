// Templates, a lambda, a local class and a cold path, without the C++ library's headers.
namespace numbers
{
template <typename T, int N> struct list {
    T items[N];

    template <typename Less> __attribute__((noinline)) void sort(Less less)
    {
        for (int i = 1; i < N; i++)
            for (int j = i; j && less(items[j], items[j - 1]); j--)
                swap(items[j], items[j - 1]);
    }

    static void swap(T &a, T &b)
    {
        T kept = a;
        a = b;
        b = kept;
    }
};
} // namespace numbers

extern "C" int sort_and_sum(int count)
{
    struct local {
        __attribute__((noinline)) static int scramble(int value)
        {
            return value * 7919 % 101;
        }
    };
    numbers::list<int, 50> list;
    for (int &item : list.items)
        item = local::scramble(count++);
    if (count > 1000)
        __builtin_abort();
    list.sort([](int a, int b) __attribute__((noinline)) { return a < b; });
    return list.items[0] + list.items[49];
}
