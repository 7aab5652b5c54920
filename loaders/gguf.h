/* The GGUF reader. Opening checks the whole header in bounded memory and reads no tensor. */
#ifndef QB_LOADERS_GGUF_H
#define QB_LOADERS_GGUF_H

#include "kernels/tensor.h"

/* Limits, all far above real use. A file beyond one is refused at once. */
enum {
    QB_GGUF_MAX_TENSORS = 1 << 20, /* in all shards together */
    QB_GGUF_MAX_KEYS = 1 << 16,
    QB_GGUF_MAX_NAME = 4096,      /* bytes in a key or in a tensor's name */
    QB_GGUF_MAX_STRING = 1 << 30, /* bytes in a string value */
    QB_GGUF_MAX_ITEMS = 1 << 30,  /* in one array */
    QB_GGUF_MAX_NESTING = 16,     /* of arrays */
    QB_GGUF_MAX_ALIGNMENT = 1 << 30,
    QB_GGUF_MAX_SHARDS = 65535, /* the most that `split.count` can hold as it is written, a u16 */
};

/* A longer string value is left in the file, but for this many of its first bytes. */
enum { QB_GGUF_SHORT_STRING = 256 };

/* The types of metadata values, numbered as in the file. */
enum qb_gguf_kind {
    QB_GGUF_U8,
    QB_GGUF_I8,
    QB_GGUF_U16,
    QB_GGUF_I16,
    QB_GGUF_U32,
    QB_GGUF_I32,
    QB_GGUF_F32,
    QB_GGUF_BOOL,
    QB_GGUF_STRING,
    QB_GGUF_ARRAY,
    QB_GGUF_U64,
    QB_GGUF_I64,
    QB_GGUF_F64,
    QB_GGUF_KIND_COUNT
};

extern const char *const qb_gguf_kind_names[QB_GGUF_KIND_COUNT];

static inline bool qb_gguf_is_signed(enum qb_gguf_kind kind)
{
    return kind == QB_GGUF_I8 || kind == QB_GGUF_I16 || kind == QB_GGUF_I32 || kind == QB_GGUF_I64;
}

static inline bool qb_gguf_is_real(enum qb_gguf_kind kind)
{
    return kind == QB_GGUF_F32 || kind == QB_GGUF_F64;
}

struct qb_gguf_entry {
    char *key;
    enum qb_gguf_kind kind, item_kind; /* the latter of an array */
    union {
        uint64_t natural; /* unsigned kinds and bool */
        int64_t integer;  /* signed kinds */
        double real;
        uint64_t length; /* a string's bytes or an array's items */
    };
    char *text;      /* a string's first QB_GGUF_SHORT_STRING bytes and a NUL; else NULL */
    uint64_t offset; /* of the value, in the first shard */
};

struct qb_gguf_shard {
    char *path;
    int fd;          /* read-only, open until qb_gguf_close() */
    bool big_endian; /* its payloads need swapping, so they cannot be used through a mapping */
    uint32_t version, alignment;
    uint64_t size;        /* when it was opened */
    uint64_t data_offset; /* where the header and its padding end */
    uint64_t data_end;    /* where the last payload and its padding end */
};

struct qb_gguf_tensor {
    char *name;
    struct qb_tensor tensor; /* in layout `rows`; `data` is NULL */
    uint64_t offset;         /* from the start of its shard's file, at any alignment */
    uint32_t shard;
    uint32_t stored_type; /* the id in the file */
};

/* A model: one file, or all the shards of a set. Read-only once open, so threads may share it. */
struct qb_gguf {
    struct qb_gguf_shard *shards;
    struct qb_gguf_tensor *tensors; /* in the order of the files' tables */
    struct qb_gguf_entry *entries;  /* the first shard's */
    size_t shard_count, tensor_count, entry_count;
};

/* `path` may be any shard of a set. An error starts with the path. After a failure nothing needs
 * closing, though closing is harmless. Every shard stays open, so a set raises the process's soft
 * limit on open files if it needs to. */
bool qb_gguf_open(struct qb_gguf *model, const char *path, struct qb_error *error);
void qb_gguf_close(struct qb_gguf *model);

/* Opens even a file whose tensors cannot be read, for a type that is unknown or payloads that are
 * out of place. `problem` then gets what qb_gguf_open() would have said, and otherwise "". A tensor
 * of unknown type has a stand-in type of 0 bytes. Such a model is only for listing. */
bool qb_gguf_open_listing(struct qb_gguf *model, const char *path, struct qb_error *problem,
                          struct qb_error *error);

static inline bool qb_gguf_is_known(const struct qb_gguf_tensor *tensor)
{
    return tensor->tensor.type->block_bytes > 0;
}

/* NULL if there is no such tensor. */
const struct qb_gguf_tensor *qb_gguf_find(const struct qb_gguf *model, const char *name);

/* Reads the `count` elements from element `first`, both multiples of the type's block, into
 * `blocks`, in host byte order. Thread-safe, and allocates nothing. */
bool qb_gguf_read(const struct qb_gguf *model, const struct qb_gguf_tensor *tensor, size_t first,
                  size_t count, void *blocks, struct qb_error *error);

/* Fails if a shard is now shorter than when it was opened. Touching the lost part through a
 * mapping would raise SIGBUS. */
bool qb_gguf_check_sizes(const struct qb_gguf *model, struct qb_error *error);

/* 16 hex digits that tell models apart: a hash of each tensor's name, type, shape, and blocks from
 * its start, middle and end. Metadata, sharding and byte order do not affect it. */
enum { QB_FINGERPRINT_SIZE = 17 };
bool qb_gguf_fingerprint(const struct qb_gguf *model, char text[QB_FINGERPRINT_SIZE],
                         struct qb_error *error);

/* Metadata. A missing key, or a value of another kind, gives NULL or false, and leaves `*value`. */
const struct qb_gguf_entry *qb_gguf_entry(const struct qb_gguf *model, const char *key);
/* A bool, or an integer of any width that is not negative. */
bool qb_gguf_natural(const struct qb_gguf *model, const char *key, uint64_t *value);
/* A float or an integer. */
bool qb_gguf_real(const struct qb_gguf *model, const char *key, double *value);
/* A string of at most QB_GGUF_SHORT_STRING bytes. */
const char *qb_gguf_string(const struct qb_gguf *model, const char *key);
/* Reads item `index` of an array from the file, as an entry with no key. The caller frees a
 * string's `text`. */
bool qb_gguf_item(const struct qb_gguf *model, const struct qb_gguf_entry *array, size_t index,
                  struct qb_gguf_entry *item, struct qb_error *error);
/* Likewise `count` items from `first` on, in one walk. */
bool qb_gguf_items(const struct qb_gguf *model, const struct qb_gguf_entry *array, size_t first,
                   size_t count, struct qb_gguf_entry *items, struct qb_error *error);

#endif
