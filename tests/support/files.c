#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/support.h"

static char *scratch_root;
static pid_t scratch_owner;

const char *build_path(const char *name)
{
    const char *build = getenv("QB_BUILD");
    return format_text("%s/%s", build ? build : "build", name);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void *root)
{
    if (getpid() == scratch_owner) /* not in a forked child */
        nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!scratch_root) {
        scratch_root = (char *)build_path("tests/scratch-XXXXXX");
        assert_non_null(mkdtemp(scratch_root));
        scratch_owner = getpid();
        keep_until_exit(scratch_root, remove_scratch);
    }
    return format_text("%s/%s", scratch_root, name);
}

static const char *with_parents(const char *name)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *parent = scratch_path(format_text("%.*s", (int)(slash - name), name));
        assert_true(mkdir(parent, 0777) == 0 || errno == EEXIST);
    }
    return scratch_path(name);
}

const char *scratch_directory(const char *name)
{
    const char *path = with_parents(name);
    assert_true(mkdir(path, 0777) == 0 || errno == EEXIST);
    return path;
}

const char *scratch_file(const char *name, const void *bytes, size_t size)
{
    const char *path = with_parents(name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *scratch_text(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}

const char *read_file(const char *path, size_t *size)
{
    struct stat status;
    if (stat(path, &status) != 0)
        fail_msg("%s: %s", path, strerror(errno));
    size_t length = (size_t)status.st_size;
    char *bytes = keep_until_exit(calloc(length + 1, 1), free);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_int_equal(fread(bytes, 1, length, file), length);
    fclose(file);
    if (size)
        *size = length;
    return bytes;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

size_t count_entries(const char *directory)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, NULL, NULL);
    assert_true(count >= 2);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return (size_t)count - 2; /* "." and ".." */
}
