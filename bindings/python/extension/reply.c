/* Makes Python's objects of the library's replies. */
#include "native.h"

static PyObject *viewed(PyObject *buffer) {
    PyObject *view = buffer ? PyMemoryView_FromObject(buffer) : NULL;
    Py_XDECREF(buffer);
    return view;
}

static PyObject *read_bytes(uint64_t kind, const char *from, size_t bytes) {
    enum { ALIGNMENT = 16 }; /* which suits an array of any type; malloc may give a shorter block less */
    if (kind == SENNIT_TEXT) return PyUnicode_DecodeUTF8(from, (Py_ssize_t)bytes, "replace");
    char *copy = malloc(bytes < ALIGNMENT ? ALIGNMENT : bytes);
    return copy ? viewed(buffer_new(0, memcpy(copy, from, bytes), bytes, SENNIT_IS_PART)) : NULL;
}

static PyObject *read_item(const uint64_t **at) {
    const uint64_t *words = *at;
    uint64_t kind = words[0], first = words[1];
    *at += 2;
    switch (kind) {
    case SENNIT_SIGNED: return PyLong_FromLongLong((long long)first);
    case SENNIT_UNSIGNED: return PyLong_FromUnsignedLongLong(first);
    case SENNIT_HANDLE: return handle_new(first);
    case SENNIT_MEMORY: break;
    default: return *at += (first + 7) / 8, read_bytes(kind, (const char *)(words + 2), first);
    }
    *at += 3;
    unsigned long long start = words[2], bytes = words[3], flags = words[4];
    if (flags & SENNIT_ON_GPU) return Py_BuildValue("NKK", handle_new(first), start, bytes);
    PyObject *buffer = buffer_new(first, (char *)(uintptr_t)start, bytes, flags);
    return flags & SENNIT_IS_PART ? viewed(buffer) : buffer;
}

struct reply reply_read(const uint64_t **at, uint64_t *token) {
    bool failed = (*at)[1];
    Py_ssize_t count = (Py_ssize_t)(*at)[2];
    *token = (*at)[0], *at += 3;
    PyObject *items = PyTuple_New(count);
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!items) PyErr_Clear();
        PyObject *item = read_item(at);
        if (item && items) PyTuple_SetItem(items, i, item);
        else if (item) Py_DECREF(item);
        else Py_CLEAR(items);
    }
    if (!items) PyErr_Clear();
    return failed ? (struct reply){NULL, items} : (struct reply){items, NULL};
}

PyObject *reply_give(struct reply reply) {
    if (!reply.failure) return reply.items ? Py_NewRef(reply.items) : PyErr_NoMemory();
    PyObject *error = PyObject_CallObject(exception_hook, reply.failure);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

void reply_clear(struct reply *reply) {
    Py_CLEAR(reply->items);
    Py_CLEAR(reply->failure);
}
