/* The reader, on what the files in tests/data do not cover: limits, odd names, changing files. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernels/half.h"
#include "loaders/dequantize.h"
#include "tests/support/gguf_bytes.h"
#include "tests/support/support.h"

static const char plain[] = "tests/data/ordinary/plain.gguf";

static const char *refusal(const struct gguf_bytes *file)
{
    return gguf_refusal(save_gguf(file, "bad.gguf", 4096));
}

static const char *fingerprint(const char *path)
{
    char text[QB_FINGERPRINT_SIZE];
    struct qb_error error;
    assert_true(qb_gguf_fingerprint(open_gguf(path), text, &error));
    return format_text("%s", text);
}

static void long_names_stay_distinct(void **state)
{
    (void)state;
    const char *first = format_text("%064d%016d", 0, 1), *second = format_text("%064d%016d", 0, 2);
    struct gguf_bytes file = {0};
    put_header(&file, 2, 0);
    put_tensor(&file, first, QB_F32, 8, 0);
    put_tensor(&file, second, QB_F32, 8, 32);
    const struct qb_gguf *model = open_gguf(save_gguf(&file, "long.gguf", 128));
    assert_ptr_equal(qb_gguf_find(model, first), &model->tensors[0]);
    assert_ptr_equal(qb_gguf_find(model, second), &model->tensors[1]);
    assert_null(qb_gguf_find(model, format_text("%064d", 0)));
}

static struct gguf_bytes two_names(const char *name, size_t size)
{
    struct gguf_bytes file = {0};
    put_header(&file, 2, 0);
    put_tensor(&file, "a", QB_F32, 8, 0);
    put_string(&file, name, size);
    put_shape(&file, QB_F32, 8, 1, 32);
    return file;
}

static void a_name_may_end_in_nul(void **state)
{
    (void)state;
    struct gguf_bytes file = two_names("b\0\0", 3);
    assert_non_null(qb_gguf_find(open_gguf(save_gguf(&file, "nul.gguf", 128)), "b"));
    file = two_names("a\0", 2);
    assert_contains(refusal(&file), "tensor 'a' appears more than once");
    file = two_names("b\0c", 3);
    assert_contains(refusal(&file), "NUL inside");
}

static void a_tensor_may_start_past_4_gib(void **state)
{
    (void)state;
    const uint64_t far = (uint64_t)5 << 30;
    struct gguf_bytes file = {0};
    put_header(&file, 2, 0);
    put_tensor(&file, "huge", QB_I8, far, 0);
    put_tensor(&file, "far", QB_F32, 1, far);
    put_padding(&file, 32);
    const char *path = save_gguf(&file, "sparse.gguf", far - 1);
    const struct __attribute__((packed)) {
        int8_t last_of_huge;
        float far;
    } tail = {-7, 2.5F};
    int fd = open(path, O_WRONLY | O_APPEND);
    assert_int_equal(write(fd, &tail, sizeof tail), sizeof tail);
    close(fd);

    const struct qb_gguf *model = open_gguf(path);
    assert_true(*decode_tensor(model, &model->tensors[1]) == 2.5F);
    int8_t last;
    struct qb_error error;
    assert_true(qb_gguf_read(model, &model->tensors[0], far - 1, 1, &last, &error));
    assert_int_equal(last, -7);
}

static void only_regular_files_are_read(void **state)
{
    (void)state;
    assert_contains(gguf_refusal(scratch_directory("folder")), "is a directory");
    assert_contains(gguf_refusal(scratch_path("absent")), "No such file");
    assert_int_equal(mkfifo(scratch_path("fifo"), 0600), 0);
    assert_contains(gguf_refusal(scratch_path("fifo")), "regular file");
    assert_contains(gguf_refusal(scratch_text("page", "\xEF\xBB\xBF\n <html>")), "web page");
    assert_contains(gguf_refusal(scratch_file("st", "<\0\0\0\0\0\0\0{\"", 10)), "safetensors");
    assert_contains(gguf_refusal(scratch_text("m.llamafile", "MZqFpD='\n")), "is a llamafile");
    assert_contains(gguf_refusal(scratch_text("notes", "hello")), "magic");
}

static void every_cut_is_called_truncated(void **state)
{
    (void)state;
    size_t size;
    const char *bytes = read_file("tests/data/ordinary/nested-arrays.gguf", &size);
    const char *path = scratch_file("cut.gguf", bytes, size);
    for (off_t cut = 1000; cut > 0; cut--) {
        assert_int_equal(truncate(path, cut), 0);
        assert_contains(gguf_refusal(path), "truncated");
    }
}

static void a_file_that_shrinks_is_an_error(void **state)
{
    (void)state;
    size_t size;
    const char *bytes = read_file(plain, &size), *path = scratch_file("shrinks.gguf", bytes, size);
    const struct qb_gguf *model = open_gguf(path);
    struct qb_error error;
    assert_true(qb_gguf_check_sizes(model, &error));
    assert_int_equal(truncate(path, 3000), 0);
    assert_false(qb_gguf_check_sizes(model, &error));
    assert_contains(error.message, "shrank");
    assert_false(qb_gguf_read(model, &model->tensors[5], 0, 32, (char[34]){0}, &error));
    assert_contains(error.message, "tensor 'output.weight': the file shrank");
    assert_false(qb_dequantize(model, scratch_path("never.gguf"), &error));
    assert_contains(error.message, "shrinks.gguf: the file shrank");
    assert_false(file_exists(scratch_path("never.gguf")));
}

static void counts_have_limits(void **state)
{
    (void)state;
    struct gguf_bytes file = {0};
    put_header(&file, QB_GGUF_MAX_TENSORS + 1, 0);
    assert_contains(refusal(&file), "1048577 tensors, at byte 8, is above the limit of 1048576");
    put_header(&file, QB_GGUF_MAX_TENSORS, 0);
    assert_contains(refusal(&file), "truncated in the tensor table");
    put_header(&file, 0, UINT64_MAX);
    assert_contains(refusal(&file), "limit of 65536");

    put_header(&file, 0, 1);
    put_number(&file, QB_GGUF_MAX_NAME + 1, 8);
    assert_contains(refusal(&file), "bytes in a name");
    put_header(&file, 0, 1);
    put_key(&file, "k", QB_GGUF_STRING);
    put_number(&file, QB_GGUF_MAX_STRING + 1, 8);
    assert_contains(refusal(&file), "key 'k': 1073741825 bytes in a string");
    put_header(&file, 0, 1);
    put_key(&file, "k", QB_GGUF_ARRAY);
    put_number(&file, QB_GGUF_U64, 4);
    put_number(&file, (uint64_t)1 << 61, 8); /* its size in bytes wraps to 0 */
    assert_contains(refusal(&file), "items in an array");
    put_header(&file, 0, 1);
    put_key(&file, "k", QB_GGUF_KIND_COUNT);
    assert_contains(refusal(&file), "unknown value type 13");
}

static struct gguf_bytes nested(int depth)
{
    struct gguf_bytes file = {0};
    put_header(&file, 0, 1);
    put_key(&file, "deep", QB_GGUF_ARRAY);
    for (int level = 1; level <= depth; level++) {
        put_number(&file, level < depth ? QB_GGUF_ARRAY : QB_GGUF_STRING, 4);
        put_number(&file, 1, 8);
    }
    put_string(&file, "core", 4);
    return file;
}

static void nesting_has_a_limit(void **state)
{
    (void)state;
    struct gguf_bytes file = nested(QB_GGUF_MAX_NESTING);
    struct qb_error error;
    assert_true(qb_dequantize(open_gguf(save_gguf(&file, "deep.gguf", 0)),
                              scratch_path("copy.gguf"), &error));
    assert_memory_equal(read_file(scratch_path("copy.gguf"), NULL), file.data, file.size);
    file = nested(QB_GGUF_MAX_NESTING + 1);
    assert_contains(refusal(&file), "nested deeper than the limit of 16");
}

static void sizes_do_not_wrap(void **state)
{
    (void)state;
    static const struct {
        uint32_t type;
        uint64_t k, n, offset;
        const char *cause;
    } cases[] = {
        {QB_F32, (uint64_t)1 << 32, (uint64_t)1 << 32, 0, "overflow"},
        {QB_F32, 0, UINT64_MAX, 0, "overflow"},
        {QB_F64, ((uint64_t)1 << 60) - 1, 1, 0, "largest possible file"},
        {QB_F32, 8, 1, UINT64_MAX - 31, "has offset"},
        {QB_Q1_0_TENCENT, 512, 1, 0, "type 65577 is unknown"},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        struct gguf_bytes file = {0};
        put_header(&file, 1, 0);
        put_string(&file, "t", 1);
        put_shape(&file, cases[i].type, cases[i].k, cases[i].n, cases[i].offset);
        assert_contains(refusal(&file), cases[i].cause);
    }
}

static struct gguf_bytes every_kind(bool big_endian)
{
    struct gguf_bytes file = {.big_endian = big_endian};
    put_header(&file, 1, 6);
    put_key(&file, "negative", QB_GGUF_I16);
    put_number(&file, (uint16_t)-300, 2);
    put_key(&file, "wide", QB_GGUF_U64);
    put_number(&file, UINT64_MAX - 1, 8);
    put_key(&file, "real", QB_GGUF_F32);
    put_number(&file, qb_float_bits(0.25F), 4);
    put_key(&file, "short", QB_GGUF_STRING);
    put_string(&file, "llama", 5);
    put_key(&file, "long", QB_GGUF_STRING);
    put_string(&file, format_text("%5000d", 1), 5000);
    put_key(&file, "list", QB_GGUF_ARRAY);
    put_number(&file, QB_GGUF_I32, 4);
    put_number(&file, 1100, 8);
    for (uint64_t i = 0; i < 1100; i++)
        put_number(&file, i, 4);
    put_tensor(&file, "t", QB_F32, 1, 0);
    put_padding(&file, 32);
    put_number(&file, qb_float_bits(1.5F), 4);
    put_padding(&file, 32);
    return file;
}

static void metadata_is_read_and_copied_in_either_byte_order(void **state)
{
    (void)state;
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        struct gguf_bytes file = every_kind(big_endian);
        const struct qb_gguf *model = open_gguf(save_gguf(&file, "kinds.gguf", 0));
        uint64_t natural = 0;
        double real = 0;
        assert_true(qb_gguf_natural(model, "wide", &natural) && natural == UINT64_MAX - 1);
        assert_true(qb_gguf_real(model, "negative", &real) && real == -300);
        assert_true(qb_gguf_real(model, "real", &real) && real == 0.25);
        assert_string_equal(qb_gguf_string(model, "short"), "llama");
        assert_int_equal(qb_gguf_entry(model, "list")->length, 1100);
        assert_false(qb_gguf_natural(model, "negative", &natural) ||
                     qb_gguf_natural(model, "real", &natural) ||
                     qb_gguf_natural(model, "absent", &natural) ||
                     qb_gguf_real(model, "list", &real));
        assert_false(qb_gguf_string(model, "long") || qb_gguf_string(model, "real"));

        struct qb_error error;
        assert_true(qb_dequantize(model, scratch_path("copy.gguf"), &error));
        file = every_kind(false);
        size_t size;
        const char *copy = read_file(scratch_path("copy.gguf"), &size);
        assert_int_equal(size, file.size);
        assert_memory_equal(copy, file.data, size);
    }
}

static void big_endian_blocks_without_a_layout_are_refused(void **state)
{
    (void)state;
    struct gguf_bytes file = {.big_endian = true};
    put_header(&file, 1, 0);
    put_tensor(&file, "t", QB_Q5_0, 32, 0);
    assert_contains(refusal(&file), "Q5_0 has no defined big-endian layout");
}

struct shard {
    uint64_t number, count, total;
    const char *tensor;
    uint32_t declared_alignment, padding;
};

static const char *save_shard(int position, struct shard shard)
{
    struct gguf_bytes file = {0};
    put_header(&file, 1, shard.declared_alignment ? 4 : 3);
    put_key(&file, "split.no", QB_GGUF_U16);
    put_number(&file, shard.number, 2);
    put_key(&file, "split.count", QB_GGUF_U32);
    put_number(&file, shard.count, 4);
    put_key(&file, "split.tensors.count", QB_GGUF_I32);
    put_number(&file, shard.total, 4);
    if (shard.declared_alignment) {
        put_key(&file, "general.alignment", QB_GGUF_U32);
        put_number(&file, shard.declared_alignment, 4);
    }
    put_tensor(&file, shard.tensor, QB_F32, 64, 0);
    put_padding(&file, shard.padding);
    return save_gguf(&file, format_text("set-%05d-of-%05d.gguf", position, (int)shard.count), 256);
}

static void shards_must_belong_together(void **state)
{
    (void)state;
    const char *first = save_shard(1, (struct shard){0, 2, 2, "a", 0, 32});
    save_shard(2, (struct shard){1, 2, 2, "b", 0, 32});
    assert_int_equal(open_gguf(first)->tensors[1].shard, 1);
    save_shard(2, (struct shard){1, 2, 2, "a", 0, 32});
    assert_contains(gguf_refusal(first), "tensor 'a' appears more than once");
    save_shard(2, (struct shard){0, 2, 2, "b", 0, 32});
    assert_contains(gguf_refusal(first), "another place");

    save_shard(2, (struct shard){1, 2, 2, "b", 0, 32});
    assert_contains(gguf_refusal(save_shard(1, (struct shard){0, 2, 3, "a", 0, 32})), "declares 3");
    assert_contains(gguf_refusal(save_shard(1, (struct shard){2, 2, 2, "a", 0, 32})),
                    "shard 3 of 2");
    assert_contains(gguf_refusal(save_shard(1, (struct shard){0, 65536, 2, "a", 0, 32})),
                    "limit of 65535");
}

/* A load opens the set a second time, in a process that has it open already. */
static void more_shards_than_the_usual_limit_on_open_files_load(void **state)
{
    (void)state;
    enum { COUNT = 1148 };
    const char *last = NULL;
    for (int i = 0; i < COUNT; i++)
        last = save_shard(i + 1,
                          (struct shard){(uint64_t)i, COUNT, COUNT, format_text("t%d", i), 0, 32});
    const char *load = build_path("bin/quantbench-load");
    struct execution run = RUN("prlimit", "--nofile=1024:4096", load, "-m", last, "-t", "1", "-p",
                               "mmap,f32", "--backends=native", "--benchmark_dry_run");
    assert_status(run, 0);
    assert_refused(RUN("prlimit", "--nofile=1024:1024", load, "-m", last), "ulimit -Hn");
}

/* Its offsets are in order, so only its size shows that the data starts later than declared. */
static void a_shard_padded_to_an_undeclared_alignment_is_refused(void **state)
{
    (void)state;
    const char *first = save_shard(1, (struct shard){0, 2, 2, "a", 256, 256});
    save_shard(2, (struct shard){1, 2, 2, "b", 0, 32});
    assert_int_equal(open_gguf(first)->tensor_count, 2);
    save_shard(2, (struct shard){1, 2, 2, "b", 0, 256});
    assert_contains(gguf_refusal(first), "different alignments");
}

static void the_fingerprint_follows_the_tensors(void **state)
{
    (void)state;
    const char *original = fingerprint(plain);
    assert_string_equal(fingerprint("tests/data/ordinary/big-endian.gguf"), original);
    assert_string_equal(fingerprint("tests/data/ordinary/shards/plain-00002-of-00003.gguf"),
                        original);
    assert_string_not_equal(fingerprint("tests/data/ordinary/non-ascii-names.gguf"), original);

    struct gguf_bytes file = {0};
    const char *bytes = read_file(plain, &file.size);
    memcpy(file.data, bytes, file.size);
    file.data[file.size - 10] ^= 1;
    assert_string_not_equal(fingerprint(save_gguf(&file, "changed.gguf", 0)), original);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_names_stay_distinct),
        cmocka_unit_test(a_name_may_end_in_nul),
        cmocka_unit_test(a_tensor_may_start_past_4_gib),
        cmocka_unit_test(only_regular_files_are_read),
        cmocka_unit_test(every_cut_is_called_truncated),
        cmocka_unit_test(a_file_that_shrinks_is_an_error),
        cmocka_unit_test(counts_have_limits),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(sizes_do_not_wrap),
        cmocka_unit_test(metadata_is_read_and_copied_in_either_byte_order),
        cmocka_unit_test(big_endian_blocks_without_a_layout_are_refused),
        cmocka_unit_test(shards_must_belong_together),
        cmocka_unit_test(more_shards_than_the_usual_limit_on_open_files_load),
        cmocka_unit_test(a_shard_padded_to_an_undeclared_alignment_is_refused),
        cmocka_unit_test(the_fingerprint_follows_the_tensors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
