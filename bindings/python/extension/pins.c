/* Finds the memory of a call's buffers, and keeps it in place until the library is done with it. */
#include "native.h"

bool pins_reserve(struct pins *pins, size_t most) {
    pins->count = 0, pins->all = pins->few, pins->spans = pins->few_spans;
    if (most <= FEW_PINS) return true;
    struct pin *room = PyMem_Malloc(most * (sizeof(struct pin) + sizeof(struct sennit_span)));
    if (!room) return PyErr_NoMemory(), false;
    pins->all = room, pins->spans = (struct sennit_span *)(room + most);
    return true;
}

static void describe(struct sennit_span *span, const Py_buffer *view) {
    span->start = (uintptr_t)view->buf, span->bytes = (size_t)view->len, span->item_bytes = (size_t)view->itemsize;
    span->format = view->format ? view->format : "B";
}

/* adapt is for whatever is not plain contiguous memory. The hook raises, or gives a tuple of a view and its
 * format, or of an array, its format, address, size, item size and stream. That is None in host memory. */
static bool adapt(struct pin *pin, struct sennit_span *span, PyObject *argument) {
    PyObject *memory, *stream = NULL;
    const char *format;
    unsigned long long start, bytes, item_bytes;
    pin->owner = PyObject_CallFunctionObjArgs(adapt_hook, argument, pin->written ? Py_True : Py_False, NULL);
    if (!pin->owner || !PyArg_ParseTuple(pin->owner, "Os|KKKO", &memory, &format, &start, &bytes, &item_bytes, &stream)) return false;
    if (stream) {
        *span = (struct sennit_span){start, bytes, item_bytes, format, 0, stream != Py_None};
        if (span->on_gpu) span->stream = PyLong_AsUnsignedLongLongMask(stream);
        return true;
    }
    if (PyObject_GetBuffer(memory, &pin->view, PyBUF_FULL_RO)) return false;
    describe(span, &pin->view);
    span->format = format;
    if (PyBuffer_IsContiguous(&pin->view, 'C')) return true;
    char *copy = PyMem_Malloc(span->bytes);
    if (!copy) return PyErr_NoMemory(), false;
    if (PyBuffer_ToContiguous(copy, &pin->view, pin->view.len, 'C')) return PyMem_Free(copy), false;
    span->start = (uintptr_t)(pin->copy = copy);
    return true;
}

static bool pin_memory(struct pin *pin, struct sennit_span *span, PyObject *argument) {
    Py_buffer *view = &pin->view;
    if (PyObject_GetBuffer(argument, view, PyBUF_FULL_RO) == 0) {
        describe(span, view);
        if (!(pin->written && view->readonly) && !strchr(span->format, 'O') && PyBuffer_IsContiguous(view, 'C')) return true;
        PyBuffer_Release(view);
    } else if (view->obj = NULL, Py_TYPE(argument) == buffer_type || !PyErr_ExceptionMatches(PyExc_Exception)) {
        return false;
    }
    PyErr_Clear();
    return adapt(pin, span, argument);
}

/* Memory that changes hands must have no view that could write to it, or that would outlive it. */
static bool pin_shared(struct pin *pin, char kind, PyObject *argument) {
    Buffer *buffer = (Buffer *)argument;
    if (Py_TYPE(argument) != buffer_type) return PyErr_Format(PyExc_TypeError, "expected a sennit.Buffer, from alloc or take, and got %R", Py_TYPE(argument)), false;
    if (!buffer_is_ours(buffer)) return false;
    if (buffer->views && (kind == 'g' || !(buffer->flags & SENNIT_READ_ONLY))) {
        return PyErr_SetString(PyExc_BufferError, "cannot hand over a buffer while an array, a view or an operation uses it: delete those first"), false;
    }
    if (kind == 'l') return buffer->flags |= SENNIT_READ_ONLY, PyObject_GetBuffer(argument, &pin->view, PyBUF_FULL_RO) == 0;
    buffer->state = GOING, pin->given = (Buffer *)(pin->owner = Py_NewRef(argument));
    return true;
}

bool pins_add(struct pins *pins, char kind, PyObject *argument) {
    struct pin *pin = &pins->all[pins->count];
    struct sennit_span *span = &pins->spans[pins->count++];
    pin->view.obj = pin->owner = NULL, pin->copy = NULL, pin->given = NULL, pin->written = kind == 'w' || kind == 'y';
    *span = (struct sennit_span){0};
    if (argument == Py_None && (kind == 'x' || kind == 'y' || kind == 'l')) return true;
    return kind == 'g' || kind == 'l' ? pin_shared(pin, kind, argument) : pin_memory(pin, span, argument);
}

void pins_release(struct pins *pins, bool succeeded) {
    struct pin *all = pins->all;
    size_t count = pins->count;
    pins->count = 0, pins->all = pins->few; /* first, as dropping an array can run any code */
    for (struct pin *pin = all; pin < all + count; pin++) {
        if (pin->copy && pin->written) PyBuffer_FromContiguous(&pin->view, pin->copy, pin->view.len, 'C');
        if (pin->copy) PyMem_Free(pin->copy);
        if (pin->view.obj) PyBuffer_Release(&pin->view);
        if (pin->given && succeeded) buffer_spend(pin->given);
        else if (pin->given) pin->given->state = OURS;
        Py_XDECREF(pin->owner);
    }
    if (all != pins->few) PyMem_Free(all);
}
