/* The few messages of onnx.proto that one node needs, written directly. */
#include "bench/backends/onnxruntime/model.h"

#include <stdlib.h>
#include <string.h>

/* Each message's field numbers. */
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_OPERATOR = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_INTEGER = 3, ATTRIBUTE_KIND = 20, KIND_INTEGER = 2 };
enum { TENSOR_EXTENT = 1, TENSOR_ELEMENT = 2, TENSOR_NAME = 8, TENSOR_BYTES = 9 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TYPE_ELEMENT = 1 };

enum element { FLOAT = 1, UINT8 = 2 };
enum { LENGTH_BYTES = 5 };

static const char domain[] = "com.microsoft";

static void put_varint(struct onnx_model *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        out->bytes[out->size++] = (uint8_t)(value | 0x80);
    out->bytes[out->size++] = (uint8_t)value;
}

static void put_integer(struct onnx_model *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3);
    put_varint(out, value);
}

/* Starts a field that has a length, which end() writes as a varint padded to a fixed size. */
static size_t begin(struct onnx_model *out, unsigned field)
{
    put_varint(out, field << 3 | 2);
    return out->size += LENGTH_BYTES;
}

static void end(struct onnx_model *out, size_t start)
{
    for (size_t i = 0; i < LENGTH_BYTES; i++)
        out->bytes[start - LENGTH_BYTES + i] =
            (uint8_t)((out->size - start) >> 7 * i | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
}

static void put_bytes(struct onnx_model *out, unsigned field, const void *bytes, size_t size)
{
    const size_t start = begin(out, field);
    memcpy(out->bytes + start, bytes, size);
    out->size += size;
    end(out, start);
}

static void put_text(struct onnx_model *out, unsigned field, const char *text)
{
    put_bytes(out, field, text, strlen(text));
}

static void put_attribute(struct onnx_model *out, const char *name, uint64_t value)
{
    const size_t attribute = begin(out, NODE_ATTRIBUTE);
    put_text(out, ATTRIBUTE_NAME, name);
    put_integer(out, ATTRIBUTE_INTEGER, value);
    put_integer(out, ATTRIBUTE_KIND, KIND_INTEGER);
    end(out, attribute);
}

static void put_node(struct onnx_model *out, const struct qb_nbits *weights, unsigned level)
{
    static const char *const inputs[] = {"x", "codes", "scales", "zero_points"};
    const size_t node = begin(out, GRAPH_NODE);
    for (size_t i = 0; i < QB_COUNT(inputs); i++)
        put_text(out, NODE_INPUT, inputs[i]);
    put_text(out, NODE_OUTPUT, "y");
    put_text(out, NODE_OPERATOR, "MatMulNBits");
    put_text(out, NODE_DOMAIN, domain);
    put_attribute(out, "K", weights->k);
    put_attribute(out, "N", weights->n);
    put_attribute(out, "bits", weights->format.bits);
    put_attribute(out, "block_size", weights->format.block_size);
    put_attribute(out, "accuracy_level", level);
    end(out, node);
}

/* `extents` ends with a 0. */
static void put_constant(struct onnx_model *out, const char *name, enum element element,
                         const void *data, const size_t *extents)
{
    const size_t tensor = begin(out, GRAPH_INITIALIZER);
    size_t bytes = element == FLOAT ? sizeof(float) : 1;
    for (; *extents; bytes *= *extents++)
        put_integer(out, TENSOR_EXTENT, *extents);
    put_integer(out, TENSOR_ELEMENT, element);
    put_text(out, TENSOR_NAME, name);
    put_bytes(out, TENSOR_BYTES, data, bytes);
    end(out, tensor);
}

static void put_weights(struct onnx_model *out, const struct qb_nbits *weights)
{
    const size_t n = weights->n, blocks = qb_nbits_blocks(weights);
    const bool affine = weights->format.fidelity == QB_NBITS_AFFINE;
    put_constant(out, "codes", UINT8, weights->codes,
                 (size_t[]){n, blocks, qb_nbits_code_bytes(weights) / blocks, 0});
    put_constant(out, "scales", FLOAT, weights->scales, (size_t[]){n, blocks, 0});
    put_constant(out, "zero_points", affine ? FLOAT : UINT8, weights->zero_points,
                 (size_t[]){n, affine ? blocks : qb_nbits_zero_point_bytes(weights), 0});
}

/* A float tensor of any shape. */
static void put_variable(struct onnx_model *out, unsigned field, const char *name)
{
    const size_t value = begin(out, field);
    put_text(out, VALUE_NAME, name);
    const size_t type = begin(out, VALUE_TYPE), tensor = begin(out, TYPE_TENSOR);
    put_integer(out, TYPE_ELEMENT, FLOAT);
    end(out, tensor);
    end(out, type);
    end(out, value);
}

static void put_opset(struct onnx_model *out, const char *name, unsigned version)
{
    const size_t opset = begin(out, MODEL_OPSET);
    put_text(out, OPSET_DOMAIN, name);
    put_integer(out, OPSET_VERSION, version);
    end(out, opset);
}

struct onnx_model onnx_matmul_nbits(const struct qb_nbits *weights, unsigned accuracy_level)
{
    enum { ALL_BUT_WEIGHTS = 1024 };
    struct onnx_model out = {
        malloc(qb_nbits_bytes(weights->format, weights->n, weights->k) + ALL_BUT_WEIGHTS), 0};
    if (!out.bytes)
        return out;
    put_integer(&out, MODEL_IR_VERSION, 10);
    put_opset(&out, "", 21);
    put_opset(&out, domain, 1);
    const size_t graph = begin(&out, MODEL_GRAPH);
    put_text(&out, GRAPH_NAME, "quantbench");
    put_node(&out, weights, accuracy_level);
    put_weights(&out, weights);
    put_variable(&out, GRAPH_INPUT, "x");
    put_variable(&out, GRAPH_OUTPUT, "y");
    end(&out, graph);
    return out;
}
