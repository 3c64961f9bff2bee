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

TEST(constrained_templates_are_demangled)
{
    assert_demangles(
        "_ZN3app4scanIlTnNSt9enable_ifIXsr3std11is_integralIT_EE5valueEiE4typeELi0EEEvS2_",
        "void app::scan<long, 0>(long)");
    assert_demangles("_ZN3app4sortITkSt8integrallEEvT_.cold.1", "void app::sort<long>(long)");
    assert_demangles("_ZN3app4packIlQgtstT_Li2EEEvi", "void app::pack<long>(int)");
    assert_demangles("_ZN3app4spinITnDaLi7EEEvl.resume", "void app::spin<7>(long)");
}

TEST(a_piece_of_a_function_has_its_name)
{
    static const char *const suffixes[] = {".cold.1",
                                           ".part.0.lto_priv.3",
                                           "._omp_fn.0",
                                           ".omp_outlined.4",
                                           ".omp_outlined_debug__",
                                           ".7",
                                           ".20590.cfi",
                                           ".cfi_jt",
                                           ".__part.2",
                                           ".eh",
                                           ".avx2",
                                           ".avx2.0.cold",
                                           ".default",
                                           ".arch_x86_64_v3",
                                           "._MsveMbf16",
                                           ".resolver",
                                           ".specialized.1",
                                           ".memprof.1",
                                           "$local",
                                           "$6bc8685becf5c4108fb52845fef67ac2",
                                           ".6bc8685becf5c4108fb52845fef67ac2.cfi",
                                           ".__uniq.12345678901234567890123456789012"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        AUTO_FREE char *plain = must_format("work%s", suffixes[i]);
        AUTO_FREE char *mangled = must_format("_Z4worki%s", suffixes[i]);
        assert_demangles(plain, "work");
        assert_demangles(mangled, "work(int)");
    }
    assert_demangles("_Z4worki.destroy", "work(int)");
    assert_demangles("_Z4worki.3.if.then", "work(int)");
    assert_demangles("_Z4workPZ4workiE14_Z4worki.Frame.actor.cold", "work(int)");
    assert_demangles("_ZN4core3ptr29drop_in_place$LT$io..Sink$GT$17h0123456789abcdefE.cold.1",
                     "core::ptr::drop_in_place<io::Sink>");
}

TEST(a_veneer_is_named_after_its_target)
{
    static const char *const symbols[] = {"__AArch64ADRPThunk__Z4worki", "___Z4worki_veneer",
                                          "__ThumbV7PILongThunk__Z4worki", "___Z4worki_from_thumb",
                                          "_Z4worki$thunk0"};
    for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
        assert_demangles(symbols[i], "work(int)@thunk");
}

TEST(other_languages_are_demangled)
{
    assert_demangles("__dl__ZN6soinfo10link_imageEv", "soinfo::link_image()");
    assert_demangles("_D6shapes6Square4areaMFiZd.part.0", "shapes.Square.area(int)");
    assert_demangles("_Dmain", "D main");
    assert_demangles("camlStdlib__List__map_482", "Stdlib.List.map_482");
    assert_demangles("camlMain.$2b$2b_12", "Main.++_12");
    assert_demangles("Ljava/util/Arrays;fill([[BJLjava/lang/String;)V",
                     "java.util.Arrays.fill(byte[][], long, java.lang.String)");
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    assert_string_equal(demangle_ada_symbol(&pool, "ada__text_io__put__4.cold"), "ada.text_io.put");
    assert_string_equal(demangle_ada_symbol(&pool, "__gnat_malloc"), "__gnat_malloc");
}

TEST(other_names_stay_as_they_are)
{
    static const char *const names[] = {"",
                                        "f",
                                        "_start",
                                        "_Z",
                                        "_ZN5space",
                                        "_Rx",
                                        ".cold",
                                        "vector.part",
                                        "_DYNAMIC",
                                        "_D",
                                        "__dl_iterate_phdr",
                                        "camlCase",
                                        "uv__run",
                                        "std.Thread.default",
                                        "__veneer",
                                        "Loop;(",
                                        "JS:*run /app/@scope/main.js.1"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_demangles(names[i], names[i]);
}

TEST(a_dot_in_a_runtimes_name_is_no_suffix)
{
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    assert_string_equal(demangle_any_name(&pool, "Weather.cold"), "Weather.cold");
    assert_string_equal(demangle_any_name(&pool, "stub.1"), "stub.1");
    assert_string_equal(demangle_any_name(&pool, "parse.part.1"), "parse");
    assert_string_equal(demangle_any_name(&pool, "_Z4worki.cold"), "work(int)");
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

TEST(a_name_that_nests_without_end_does_no_harm)
{
    AUTO_BUFFER struct buffer symbol = {0};
    buffer_printf(&symbol, "_Z1f");
    while (symbol.size < 60000)
        buffer_put_u8(&symbol, 'P');
    buffer_put_u8(&symbol, 'i');
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    /* Whether it is read depends on the size of the stack. */
    const char *name = demangle_symbol(&pool, buffer_string(&symbol));
    assert_true(!strncmp(name, "f(int***", 8) || !strcmp(name, buffer_string(&symbol)));
}

TEST(a_name_that_doubles_at_each_step_stays_mangled)
{
    /* Only LLVM reads the second, so its process is lost, and another must take over. */
    static const char *const starts[] = {"_Z1f1AIiiE", "_Z1fITnDaLi7EEv1AIiiE"};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        AUTO_BUFFER struct buffer symbol = {0};
        buffer_printf(&symbol, "%s", starts[i]);
        for (const char *last = &"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i]; *last; last++)
            buffer_printf(&symbol, "S%s_IS%c_S%c_E", i ? "0" : "", *last, *last);
        assert_demangles(buffer_string(&symbol), buffer_string(&symbol));
    }
    assert_demangles("_Z1fITnDaLi7EEvv", "void f<7>()");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_and_both_rust_manglings_give_source_names),
        cmocka_unit_test(a_clone_or_a_version_has_the_name_of_its_function),
        cmocka_unit_test(constrained_templates_are_demangled),
        cmocka_unit_test(a_piece_of_a_function_has_its_name),
        cmocka_unit_test(a_veneer_is_named_after_its_target),
        cmocka_unit_test(other_languages_are_demangled),
        cmocka_unit_test(other_names_stay_as_they_are),
        cmocka_unit_test(a_dot_in_a_runtimes_name_is_no_suffix),
        cmocka_unit_test(a_name_beyond_libibertys_own_limit_is_demangled),
        cmocka_unit_test(a_name_that_nests_without_end_does_no_harm),
        cmocka_unit_test(a_name_that_doubles_at_each_step_stays_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
