/* How Python's C extension calls Go: see doc.go. The table's digest covers this file. */
#ifndef SENNIT_CALL_H
#define SENNIT_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SENNIT_MOST_WORDS = 6 };

/* A span is a buffer, contiguous in C order. One for None has no format. */
struct sennit_span {
    uintptr_t start;
    size_t bytes, item_bytes;
    const char *format; /* as in Python's buffer protocol, and only for the time of the call */
    uint64_t stream;    /* for GPU memory, whose work the operation comes after */
    bool on_gpu;
};

struct sennit_call {
    uint64_t command, target, port, token;
    int64_t timeout_nanos; /* or 0 for none */
    uint64_t words[SENNIT_MOST_WORDS];
    struct sennit_span *spans;
    size_t span_count;

    /* Set for a blocking call of the main thread, this runs Python's signal handlers, and reports whether one has raised. */
    bool (*run_handlers)(struct sennit_call *call);

    /* The caller gives room for the replies. Go uses that, or else memory from malloc, and sets their length. */
    uint64_t *replies;
    size_t reply_bytes;
};

/* A reply is words: its token, whether it is a failure, the count of its items, and then each item's kind and contents.
 * A failure's one item is its exception, as JSON. */
enum sennit_item {
    SENNIT_SIGNED,   /* a number */
    SENNIT_UNSIGNED, /* a number */
    SENNIT_HANDLE,   /* a number */
    SENNIT_TEXT,     /* a length, and that many bytes, padded to a word */
    SENNIT_PART,     /* the same */
    SENNIT_MEMORY,   /* the handle that keeps it, its address, its length and its flags */
};

enum sennit_memory_flags {
    SENNIT_IS_PART = 1, /* of a stream's message */
    SENNIT_READ_ONLY = 2,
    SENNIT_SHARED = 4, /* it is in a segment, which a forked child does not inherit */
    SENNIT_ON_GPU = 8,
};

#endif
