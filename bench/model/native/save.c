#include "bench/model/native/save.h"

#include "bench/base/outputs.h"

void save_tokens(const char *path, const struct tokens *tokens)
{
    struct qb_output output;
    if (!path)
        return;
    output_open(&output, path, OUTPUT_TOKENS);
    for (size_t i = 0; i < tokens->count; i++)
        fprintf(output.stream, "%u\n", tokens->ids[i]);
    output_commit(&output, OUTPUT_TOKENS);
}

/* NumPy's format 1.0: a magic, the length of the rest of a 128-byte header, and the array. */
void save_logits(const char *path, const struct trace *trace)
{
    struct qb_output output;
    if (!path)
        return;
    const float *values =
        trace->logits ? trace->logits : trace_row(trace, trace->starts[trace->layers]);
    const size_t width = trace->logits ? trace->vocabulary : trace->width;
    char header[118];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu)}",
             trace->tokens, width);
    output_open(&output, path, OUTPUT_LOGITS);
    fprintf(output.stream, "\x93NUMPY\x01%c%c%c%-117s\n", 0, (int)sizeof header, 0, header);
    fwrite(values, sizeof(float), trace->tokens * width, output.stream);
    output_commit(&output, OUTPUT_LOGITS);
}
