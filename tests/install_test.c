/* `make install`: what it puts where, that it works from there, and that it can be undone. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/python.h"
#include "tests/support/sample_run.h"

static const char *prefix;

static struct execution make_from(const char *build, const char *goal, const char *where,
                                  const char *destdir)
{
    return RUN("MAKEFLAGS=", "make", "-s", "--old-file=all", "--old-file=libraries",
               format_text("--old-file=%s/quantbench.1", build), goal,
               format_text("BUILD=%s", build), format_text("PREFIX=%s", where),
               format_text("DESTDIR=%s", destdir));
}

static struct execution make(const char *goal, const char *where, const char *destdir)
{
    return make_from(getenv("QB_BUILD"), goal, where, destdir);
}

/* A shell script's output, with the installation in $1 and a scratch file's path in $2. */
static const char *shell(const char *script)
{
    struct execution run = RUN(format_text("PKG_CONFIG_PATH=%s/lib/pkgconfig", prefix), "bash",
                               "-euc", script, "bash", prefix, scratch_path("made"));
    assert_status(run, 0);
    return run.out;
}

static int install(void **unused)
{
    (void)unused;
    prefix = scratch_path("a prefix");
    assert_status(make("install", prefix, ""), 0);
    return 0;
}

static void the_programs_work_from_there(void **unused)
{
    (void)unused;
    assert_contains(shell("cd / && \"$1/bin/quantbench\" gemm --types q8_0 --shapes 16x32 "
                          "--tokens 2 --threads 1 --benchmark_dry_run"),
                    "gemm/native/Q8_0/act:int8/M:2/N:16/K:32");
    const char *page = read_file(format_text("%s/share/man/man1/quantbench.1", prefix), NULL);
    assert_contains(page, ".SS compare\n");
    assert_contains(page, "\\fB\\-\\-max\\-slowdown FRACTION\\fR\n\\&fail if");
    assert_contains(page, "benchmark_filter");
}

#define EXPORTS(library) \
    "nm -DP --defined-only \"$1/lib/" library ".so\" | cut -d' ' -f1 | grep -v '^_' | sort"

/* The functions and data that a header declares, less its inline functions. */
#define DECLARED(library, header, stem)                                     \
    "eval \"flags=($(pkg-config --cflags " library "))\"; "                 \
    "cc \"${flags[@]}\" -E -P -include " header " -x c /dev/null >\"$2\"; " \
    "grep -E '^[A-Za-z_].*[(;]' \"$2\" | grep -v '^static\\|^typedef' | "   \
    "grep -oP '\\b" stem "\\w+(?=\\()|^extern [^(\\[]*?\\K\\b" stem "\\w+(?=[\\[;])' | sort"

static void the_libraries_export_their_headers_and_nothing_else(void **unused)
{
    (void)unused;
    const char *exports = shell(EXPORTS("libquantbench"));
    assert_contains(exports, "qb_gemm\n");
    assert_string_equal(exports, shell(DECLARED("libquantbench", "quantbench.h", "qb_")));
    exports = shell(EXPORTS("libbench"));
    assert_contains(exports, "lb_main\n");
    assert_string_equal(exports, shell(DECLARED("libbench", "libbench.h", "lb_")));
}

#define BUILD_WITH(library, source)                                \
    "eval \"flags=($(pkg-config --cflags --libs " library "))\"; " \
    "${QB_CC:-cc} -Wall -Werror " source " \"${flags[@]}\" -o \"$2\"; LD_LIBRARY_PATH=$1/lib "

static void programs_and_plugins_build_against_it(void **unused)
{
    (void)unused;
    assert_contains(
        shell(BUILD_WITH(
            "libquantbench",
            "docs/examples/multiply.c") "\"$2\" "
                                        "tests/data/ordinary/plain.gguf blk.0.attn_k.weight"),
        "row 0 sums to");
    assert_contains(
        shell(BUILD_WITH("libbench", "tests/conformance/twin.c") "\"$2\" --benchmark_filter=spin"),
        "spin/iterations:1000");
    shell("cc -fsyntax-only -I\"$1/include\" -include quantbench_backend.h docs/examples/loader.c");
}

static void a_staged_copy_is_removed_without_a_trace(void **unused)
{
    (void)unused;
    const char *stage = scratch_path("it's $staged");
    const char *theirs = scratch_text("it's $staged/usr/lib/quantbench/mine.so", "");
    assert_status(make("install", "/usr", stage), 0);
    assert_contains(read_file(format_text("%s/usr/lib/pkgconfig/libbench.pc", stage), NULL),
                    "prefix=/usr\n");
    assert_status(make("uninstall", "/usr", stage), 0);
    assert_string_equal(RUN("find", stage, "!", "-type", "d").out, format_text("%s\n", theirs));
    assert_false(file_exists(format_text("%s/usr/include/quantbench", stage)));
}

/* A build directory with one peer: the example backend, linked as the real peers are with a library
 * in its peers/. That library needs a second, and a third waits in PLUGIN.so.libs to be opened. */
static const char *build_with_a_peer(const char *name)
{
    static const char script[] =
        "mkdir -p \"$1\"/{peers,lib/quantbench/standin.so.libs}\n"
        "ln -s \"$QB_BUILD\"/{bin,obj,quantbench.1} \"$1\"\n"
        "ln -s \"$QB_BUILD\"/lib/lib* \"$1/lib\"\n"
        "ln -s \"$QB_BUILD\"/lib/quantbench/{native.so,python,profiler,accelerator,libggml-*} "
        "\"$1/lib/quantbench\"\n"
        "library() { cc -shared -fPIC -o \"$1/peers/$2\" -Wl,-soname,$2 \"${@:3}\" -x c -; }\n"
        "library \"$1\" libinner.so.1 <<<'int inner;'\n"
        "library \"$1\" libopened.so <<<'int opened;'\n"
        "library \"$1\" libouter.so -Wl,--no-as-needed,-rpath,\"$1/peers\" "
        "\"$1/peers/libinner.so.1\" <<<'int outer;'\n"
        "ln -s \"$1/peers/libopened.so\" \"$1/lib/quantbench/standin.so.libs\"\n"
        "MAKEFLAGS= make -s BUILD=\"$1\" -o \"$1/obj/kernels.a\" "
        "-o \"$1/obj/bench/backends/support.o\" \"$1/lib/quantbench/standin.so\" "
        "LIBRARIES_standin='-fPIC -Ibench/abi docs/examples/backend.c "
        "$(call library,$(PEER_DIR),outer)'";
    const char *build = scratch_path(name);
    assert_status(RUN("bash", "-euc", script, "bash", build), 0);
    return build;
}

static void a_peer_outlives_its_build_and_is_removed_without_it(void **unused)
{
    (void)unused;
    const char *build = build_with_a_peer("build"), *first = scratch_path("with peers");
    const char *moved = scratch_path("moved away");
    assert_status(make_from(build, "install", first, ""), 0);
    assert_status(make_from(build, "install", first, ""), 0);
    assert_status(RUN("rm", "-r", build), 0);
    assert_status(RUN("mv", first, moved), 0);

    const char *plugin = format_text("%s/lib/quantbench/standin.so", moved);
    assert_string_equal(RUN("ls", format_text("%s.libs", plugin)).out,
                        "libinner.so.1\nlibopened.so\nlibouter.so\n");
    assert_true(file_exists(format_text("%s.libs/libopened.so", plugin)));
    /* A loader is opened without the worker's library path. */
    assert_contains(RUN("ldd", plugin).out, format_text("%s.libs/libouter.so", plugin));
    const struct execution run =
        RUN(format_text("%s/bin/quantbench", moved), "gemm", "--backends=standin", "--types=f32",
            "--shapes=16x32", "--tokens=2", "--threads=1", "--benchmark_dry_run");
    assert_status(run, 0);

    const char *theirs = scratch_text("moved away/lib/quantbench/mine.so.libs/libmine.so", "");
    assert_status(make_from(build, "uninstall", moved, ""), 0);
    assert_string_equal(RUN("find", moved, "!", "-type", "d").out, format_text("%s\n", theirs));
}

static void a_python_peer_is_installed_with_its_packages(void **unused)
{
    (void)unused;
    const char *python = need_python(), *build = build_with_a_peer("python"),
               *where = scratch_path("with python");
    scratch_text("python/lib/quantbench/snake.py", "from package import *\n");
    scratch_text("python/lib/quantbench/snake.py.libs/package.py",
                 read_file("docs/examples/numpy_f32.py", NULL));
    assert_status(RUN("chmod", "+x",
                      scratch_text("python/lib/quantbench/snake.py.libs/python",
                                   format_text("#!/bin/sh\nexec '%s' \"$@\"\n", python))),
                  0);
    assert_status(make_from(build, "install", where, ""), 0);
    assert_status(RUN("rm", "-r", build), 0);
    assert_status(RUN("QUANTBENCH_PYTHON=/no/python", format_text("%s/bin/quantbench", where),
                      "gemm", "--backends=snake", "--types=f32", "--shapes=16x32", "--tokens=2",
                      "--threads=1", "--benchmark_dry_run"),
                  0);
    assert_status(make_from(build, "uninstall", where, ""), 0);
    assert_string_equal(RUN("find", where, "!", "-type", "d").out, "");
}

static void a_peer_that_lacks_a_library_is_left_out(void **unused)
{
    (void)unused;
    const char *build = build_with_a_peer("broken"), *where = scratch_path("without peers");
    assert_status(RUN("rm", format_text("%s/peers/libinner.so.1", build)), 0);
    const struct execution run = make_from(build, "install", where, "");
    assert_status(run, 0);
    assert_contains(run.err, "Leaving out standin.so: it lacks libinner.so.1");
    assert_int_equal(count_entries(format_text("%s/lib/quantbench", where)),
                     5); /* native, profiler, python, and two of the accelerator */
}

static void a_plugin_that_is_put_there_is_found_by_its_name(void **unused)
{
    (void)unused;
    assert_contains(shell("cc -shared -fPIC -I\"$1/include\" docs/examples/backend.c -o "
                          "\"$1/lib/quantbench/MyKernel.so\"; "
                          "\"$1/bin/quantbench\" gemm --backends MyKernel --types f32 --shapes 8x8 "
                          "--benchmark_list_tests"),
                    "gemm/mine/F32");
}

static void a_library_that_is_too_old_is_named_with_the_version_needed(void **unused)
{
    (void)unused;
    scratch_text("old/hwloc.pc", "Name: hwloc\nDescription: old\nVersion: 2.1.0\n");
    assert_refused(
        RUN(format_text("PKG_CONFIG_PATH=%s", scratch_path("old")), ".ci/packages", "check"),
        "needs hwloc 2.4 or newer, and this machine has 2.1.0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_programs_work_from_there),
        cmocka_unit_test(the_libraries_export_their_headers_and_nothing_else),
        cmocka_unit_test(programs_and_plugins_build_against_it),
        cmocka_unit_test(a_staged_copy_is_removed_without_a_trace),
        cmocka_unit_test(a_peer_outlives_its_build_and_is_removed_without_it),
        cmocka_unit_test(a_python_peer_is_installed_with_its_packages),
        cmocka_unit_test(a_peer_that_lacks_a_library_is_left_out),
        cmocka_unit_test(a_plugin_that_is_put_there_is_found_by_its_name),
        cmocka_unit_test(a_library_that_is_too_old_is_named_with_the_version_needed),
    };
    return cmocka_run_group_tests(tests, install, NULL);
}
