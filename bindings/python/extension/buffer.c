/* The library's objects and memory, as Python holds them. */
#include "native.h"

PyTypeObject *handle_type, *buffer_type;

void object_free(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF((PyObject *)type);
}

PyObject *handle_new(uint64_t number) {
    Handle *handle = PyObject_New(Handle, handle_type);
    if (!handle) return library_release(number), NULL;
    handle->number = number;
    return (PyObject *)handle;
}

static void handle_free(Handle *handle) {
    library_release(handle->number);
    object_free((PyObject *)handle);
}

PyType_Spec handle_spec = {"sennit._native.Handle", sizeof(Handle), 0, SEALED, (PyType_Slot[]){{Py_tp_dealloc, handle_free}, {0}}};

static void give_back(uint64_t handle, char *start) { handle ? library_release(handle) : free(start); }

PyObject *buffer_new(uint64_t handle, char *start, size_t bytes, uint64_t flags) {
    Buffer *buffer = (Buffer *)PyType_GenericAlloc(buffer_type, 0);
    if (!buffer) return give_back(handle, start), NULL;
    buffer->handle = handle, buffer->start = start, buffer->bytes = (Py_ssize_t)bytes, buffer->flags = flags;
    if (flags & SENNIT_SHARED && bytes) fork_add(buffer);
    return (PyObject *)buffer;
}

void buffer_spend(Buffer *buffer) {
    if (buffer->state == SPENT) return;
    if (buffer->flags & SENNIT_SHARED) fork_remove(buffer);
    buffer->state = SPENT, buffer->bytes = 0;
    give_back(buffer->handle, buffer->start);
}

static void buffer_free(Buffer *buffer) {
    buffer_spend(buffer);
    object_free((PyObject *)buffer);
}

bool buffer_is_ours(Buffer *buffer) {
    if (buffer->state == OURS) return true;
    PyErr_SetString(PyExc_ValueError, buffer->state == GOING ? "the buffer is being given away" : "the buffer has been released, or given away");
    return false;
}

static int begin_view(Buffer *buffer, Py_buffer *view, int flags) {
    view->obj = NULL;
    if (!buffer_is_ours(buffer) || PyBuffer_FillInfo(view, (PyObject *)buffer, buffer->start, buffer->bytes, !!(buffer->flags & SENNIT_READ_ONLY), flags)) return -1;
    return buffer->views++, 0;
}

static void end_view(Buffer *buffer, Py_buffer *view UNUSED) { buffer->views--; }

static PyObject *release(PyObject *self, PyObject *none UNUSED) {
    Buffer *buffer = (Buffer *)self;
    if (buffer->views || buffer->state == GOING) return PyErr_Format(PyExc_BufferError, "cannot release a buffer while an array, a view or an operation uses it");
    buffer_spend(buffer);
    return Py_NewRef(Py_None);
}

static Py_ssize_t length(Buffer *buffer) { return buffer->bytes; }

static PyObject *describe(Buffer *buffer) {
    return buffer->state == SPENT ? PyUnicode_FromString("<spent sennit.Buffer>") : PyUnicode_FromFormat("<sennit.Buffer of %zd bytes>", buffer->bytes);
}

static PyObject *is_read_only(PyObject *self, void *none UNUSED) { return PyBool_FromLong(((Buffer *)self)->flags & SENNIT_READ_ONLY); }

static PyType_Slot buffer_slots[] = {
    {Py_tp_doc, "Memory that peers on this host can map, from alloc or take. View it with memoryview or numpy.frombuffer.\n\n"
                "It goes back to its pool when nothing refers to it."},
    {Py_tp_dealloc, buffer_free},
    {Py_tp_repr, describe},
    {Py_sq_length, length},
    {Py_bf_getbuffer, begin_view},
    {Py_bf_releasebuffer, end_view},
    {Py_tp_methods, (PyMethodDef[]){{"release", release, METH_NOARGS, "Gives the memory back now. It raises BufferError while anything views it."}, {0}}},
    {Py_tp_members, (PyMemberDef[]){{"nbytes", T_PYSSIZET, offsetof(Buffer, bytes), READONLY, NULL}, {0}}},
    {Py_tp_getset, (PyGetSetDef[]){{"readonly", is_read_only, NULL, "Whether it has been lent or broadcast.", NULL}, {0}}},
    {0},
};

PyType_Spec buffer_spec = {"sennit.Buffer", sizeof(Buffer), 0, SEALED, buffer_slots};
