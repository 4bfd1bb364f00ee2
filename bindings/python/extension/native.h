/* What the files of the extension sennit._native share. Their functions need the interpreter's lock unless they say otherwise. */
#ifndef SENNIT_NATIVE_H
#define SENNIT_NATIVE_H

#define Py_LIMITED_API 0x030A0000
#include <Python.h>
#include <structmember.h>

#include "call.h"

/* The buffer protocol joined the stable ABI in 3.11, in the form that 3.10 has too. Headers hide it from an extension for 3.10. */
#ifndef PyBUF_SIMPLE
typedef struct {
    void *buf;
    PyObject *obj;
    Py_ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    Py_ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;
PyAPI_FUNC(int) PyObject_GetBuffer(PyObject *exporter, Py_buffer *view, int flags);
PyAPI_FUNC(void) PyBuffer_Release(Py_buffer *view);
PyAPI_FUNC(int) PyBuffer_IsContiguous(const Py_buffer *view, char order);
PyAPI_FUNC(int) PyBuffer_ToContiguous(void *to, const Py_buffer *view, Py_ssize_t bytes, char order);
PyAPI_FUNC(int) PyBuffer_FromContiguous(const Py_buffer *view, const void *from, Py_ssize_t bytes, char order);
PyAPI_FUNC(int) PyBuffer_FillInfo(Py_buffer *view, PyObject *exporter, void *start, Py_ssize_t bytes, int readonly, int flags);
#define PyBUF_FULL_RO 0x11c
#endif
#ifndef Py_bf_getbuffer
#define Py_bf_getbuffer 1
#define Py_bf_releasebuffer 2
#endif

#define UNUSED __attribute__((unused))
#define SEALED (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* library.c */

extern void (*go_call)(struct sennit_call *call);
extern bool (*go_collect)(struct sennit_call *call);
/* Python's functions for what is rare: see _library.py. */
extern PyObject *adapt_hook, *exception_hook;

bool library_open(void);    /* loads it if need be, or raises */
bool library_usable(void);  /* by clean-up, which a forked child and an exiting interpreter leave out */
bool library_on_main_thread(void);
bool library_refuses(void); /* raises on the thread that has closed everything at exit */
void library_hold_at_exit(void); /* never returns to any other thread from then on; it needs no lock */
void library_release(uint64_t handle);
extern PyMethodDef library_functions[];

/* buffer.c */

typedef struct {
    PyObject_HEAD
    uint64_t number;
} Handle;

typedef struct Buffer {
    PyObject_HEAD
    uint64_t handle; /* or 0 for memory from malloc */
    char *start;
    Py_ssize_t bytes, views;
    uint64_t flags;
    enum { OURS, GOING, SPENT } state;
    struct Buffer *next, **from; /* among those that are in segments */
    char *copy;                  /* for a child, during a fork */
} Buffer;

extern PyTypeObject *handle_type, *buffer_type;
extern PyType_Spec handle_spec, buffer_spec;

/* These two take over the handle or the memory, even if they fail. */
PyObject *handle_new(uint64_t number);
PyObject *buffer_new(uint64_t handle, char *start, size_t bytes, uint64_t flags);
bool buffer_is_ours(Buffer *buffer); /* or raises */
void buffer_spend(Buffer *buffer);
void object_free(PyObject *object);

/* fork.c */

void fork_watch(void);
void fork_add(Buffer *buffer);
void fork_remove(Buffer *buffer);

/* pins.c */

/* A pin keeps an argument's memory where it is. */
struct pin {
    Py_buffer view; /* or with no obj */
    PyObject *owner;
    char *copy; /* in C order, of a view that is not */
    bool written;
    Buffer *given;
};

enum { FEW_PINS = 4 };

struct pins {
    size_t count;
    struct pin *all, few[FEW_PINS];
    struct sennit_span *spans, few_spans[FEW_PINS];
};

bool pins_reserve(struct pins *pins, size_t most);
bool pins_add(struct pins *pins, char kind, PyObject *argument);
void pins_release(struct pins *pins, bool succeeded);

/* operation.c */

/* A reply has neither part if there was no memory for it. */
struct reply {
    PyObject *items, *failure;
};

typedef struct {
    PyObject_HEAD
    unsigned long long token;
    char done, failed, in_use; /* the last says that the library may touch its buffers */
    struct reply reply;
    struct pins pins;
} Operation;

typedef struct {
    PyObject_HEAD
    PyObject *handle, *pending;
} Port;

extern PyTypeObject *operation_type, *port_type;
extern PyType_Spec operation_spec, port_spec;

void operation_settle(Operation *operation, struct reply reply);

/* reply.c */

enum { ROOM_WORDS = 512 };

/* reply_read moves past one reply, and raises nothing. */
struct reply reply_read(const uint64_t **at, uint64_t *token);
PyObject *reply_give(struct reply reply); /* gives its items or raises its failure, and keeps neither */
void reply_clear(struct reply *reply);

/* call.c and dlpack.c */

PyObject *bind_command(PyObject *module, PyObject *arguments);
PyObject *read_dlpack(PyObject *module, PyObject *capsule);

#endif
