#include "host/symbolize/demangle.h"

#include "shared/base/buffer.h"
#include "tests/unit/unit.h"

static void assert_demangles(const char *symbol, const char *expected)
{
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    assert_string_equal(demangle_symbol(&pool, symbol), expected);
}

TEST(cxx_and_both_rust_manglings_give_source_names)
{
    assert_demangles("_ZNK5space3Box3getEi", "space::Box::get(int) const");
    assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    assert_demangles("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
}

TEST(a_clone_or_a_version_has_the_name_of_its_function)
{
    assert_demangles("memcpy@@GLIBC_2.17", "memcpy");
    assert_demangles("parse.constprop.0.isra.12.cold", "parse");
    assert_demangles("_Z4worki.part.3", "work(int)");
    assert_demangles("_ZL4worki.__uniq.1234.llvm.5678", "work(int)");
    assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE.llvm.99", "core::fmt::write");
}

TEST(other_names_stay_as_they_are)
{
    static const char *const names[] = {"",    "f",     "_start",         "_Z",         "_ZN5space",
                                        "_Rx", ".cold", "main._omp_fn.0", "vector.part"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_demangles(names[i], names[i]);
}

TEST(a_name_beyond_libibertys_own_limit_is_demangled)
{
    AUTO_BUFFER struct buffer symbol = {0}, expected = {0};
    buffer_printf(&symbol, "_Z1fI");
    buffer_printf(&expected, "void f<");
    for (int i = 0; i < 500; i++) {
        buffer_printf(&symbol, "30type_with_a_long_name_%08d", i);
        buffer_printf(&expected, "%stype_with_a_long_name_%08d", i ? ", " : "", i);
    }
    buffer_printf(&symbol, "Evv");
    buffer_printf(&expected, ">()");
    assert_demangles(buffer_string(&symbol), buffer_string(&expected));
}

TEST(a_name_that_nests_without_end_stays_mangled)
{
    AUTO_BUFFER struct buffer symbol = {0};
    buffer_printf(&symbol, "_Z1f");
    while (symbol.size < 60000)
        buffer_put_u8(&symbol, 'P');
    buffer_put_u8(&symbol, 'i');
    assert_demangles(buffer_string(&symbol), buffer_string(&symbol));
}

TEST(a_name_that_doubles_at_each_step_stays_mangled)
{
    AUTO_BUFFER struct buffer symbol = {0};
    buffer_printf(&symbol, "_Z1f1AIiiE");
    for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
        buffer_printf(&symbol, "S_IS%c_S%c_E", *last, *last);
    assert_demangles(buffer_string(&symbol), buffer_string(&symbol));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_and_both_rust_manglings_give_source_names),
        cmocka_unit_test(a_clone_or_a_version_has_the_name_of_its_function),
        cmocka_unit_test(other_names_stay_as_they_are),
        cmocka_unit_test(a_name_beyond_libibertys_own_limit_is_demangled),
        cmocka_unit_test(a_name_that_nests_without_end_stays_mangled),
        cmocka_unit_test(a_name_that_doubles_at_each_step_stays_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
