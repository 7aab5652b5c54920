/* Telling people what they have, when it is not something that can be read. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "loaders/gguf/parts.h"

const char *qb_gguf_identify(const char *start, size_t size)
{
    static const char llamafile[] =
        "it is a llamafile, a program with the model inside; `unzip` takes the .gguf file out";
    static const struct {
        const char *opening, *explanation;
    } known[] = {
        {"lmgg", "it is in the legacy GGML format; get or convert to a GGUF file"},
        {"fmgg", "it is in the legacy GGMF format; get or convert to a GGUF file"},
        {"tjgg", "it is in the legacy GGJT format; get or convert to a GGUF file"},
        {"version https://git-lfs", "it is a Git LFS pointer; fetch the model with `git lfs pull`"},
        {"PK\3\4", "it is a zip archive or a PyTorch checkpoint; unpack or convert it"},
        {"MZqFpD=", llamafile},
        {"jartsr=", llamafile},
        {"\x1F\x8B", "it is compressed with gzip; unpack it"},
        {"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it"},
    };
    for (size_t i = 0; i < QB_COUNT(known); i++)
        if (size >= strlen(known[i].opening) &&
            memcmp(start, known[i].opening, strlen(known[i].opening)) == 0)
            return known[i].explanation;

    /* The 64-bit length of a JSON header. Its first byte may be anything, such as '<'. */
    if (size > 8 && memcmp(start + 4, "\0\0\0\0{", 5) == 0)
        return "it is a safetensors file; convert it with llama.cpp's convert_hf_to_gguf.py";

    size_t at = size > 3 && memcmp(start, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    while (at + 1 < size && isspace((unsigned char)start[at]))
        at++;
    if (start[at] == '<')
        return "it is a web page (HTML), saved in place of the download";
    if (start[at] == '{')
        return "it is JSON, such as a configuration or a server's error message";
    return "it does not start with the magic bytes 'GGUF'";
}

bool qb_gguf_refuse_type(uint32_t id, struct qb_error *error)
{
    static const struct {
        uint32_t id;
        const char *name, *successor;
    } removed[] = {
        {5, "Q4_3", "Q4_1"},
        {31, "Q4_0_4_4", "Q4_0"},
        {32, "Q4_0_4_8", "Q4_0"},
        {33, "Q4_0_8_8", "Q4_0"},
        {36, "IQ4_NL_4_4 (or BitNet's I2_S)", "IQ4_NL"},
        {37, "IQ4_NL_4_8", "IQ4_NL"},
        {38, "IQ4_NL_8_8", "IQ4_NL"},
    };
    if (id == 4)
        return qb_fail(error,
                       "type 4 is Q4_2, which was removed from GGUF, or MXFP4 as Ollama first "
                       "numbered it; use the model's Q4_0 file, or an MXFP4 file made for "
                       "llama.cpp");
    for (size_t i = 0; i < QB_COUNT(removed); i++)
        if (removed[i].id == id)
            return qb_fail(error,
                           "type %" PRIu32 ", %s, was removed from GGUF; use the model's %s file",
                           id, removed[i].name, removed[i].successor);

    static const uint32_t forked[][2] = {{97, 99}, {133, 158}, {202, 233}, {335, 353}, {397, 399}};
    for (size_t i = 0; i < QB_COUNT(forked); i++)
        if (forked[i][0] <= id && id <= forked[i][1])
            return qb_fail(error,
                           "type %" PRIu32 " belongs to %sthe ik_llama.cpp fork; use a file made "
                           "for mainline llama.cpp",
                           id, id == 142 ? "PrismML's fork or " : "");
    return qb_fail(error, "type %" PRIu32 " is unknown; the file may be newer than this program",
                   id);
}
