/* Reads DLPack's capsules, which it never marks as used. */
#include "native.h"

struct tensor {
    uintptr_t data;
    int32_t device[2], dimensions;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
};

struct versioned {
    uint32_t major, minor;
    void *context, *deleter;
    uint64_t flags;
    struct tensor tensor;
};

static PyObject *tuple_of(const int64_t *numbers, int32_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number)) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *read_dlpack(PyObject *module UNUSED, PyObject *capsule) {
    enum { READ_ONLY = 1, IS_COPIED = 2 };
    static const char versioned_name[] = "dltensor_versioned";
    const struct versioned *v = PyCapsule_IsValid(capsule, versioned_name) ? PyCapsule_GetPointer(capsule, versioned_name) : NULL;
    if (v && v->major != 1) return PyErr_Format(PyExc_BufferError, "it exports DLPack %u, and Sennit reads only 0 and 1", v->major);
    const struct tensor *t = v ? &v->tensor : PyCapsule_GetPointer(capsule, "dltensor");
    if (!t) return NULL;
    return Py_BuildValue("KNNiiiO", (unsigned long long)(t->data + t->byte_offset), tuple_of(t->shape, t->dimensions),
                         t->strides ? tuple_of(t->strides, t->dimensions) : Py_NewRef(Py_None), t->code, t->bits, t->lanes,
                         !v ? Py_None : v->flags & (READ_ONLY | IS_COPIED) ? Py_True : Py_False);
}
