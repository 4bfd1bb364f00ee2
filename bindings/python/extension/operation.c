/* Operations, which hold a call's buffers after it has returned, and the ports through which their replies come. */
#include "native.h"

#include <sched.h>

PyTypeObject *operation_type, *port_type;

void operation_settle(Operation *operation, struct reply reply) {
    operation->reply = reply, operation->done = true, operation->failed = !reply.items, operation->in_use = false;
    pins_release(&operation->pins, !operation->failed);
}

/* Memory that the library may still touch is never given back. That is so at exit, and for a region that was never closed. */
static void operation_free(Operation *operation) {
    if (!operation->in_use) pins_release(&operation->pins, false);
    reply_clear(&operation->reply);
    object_free((PyObject *)operation);
}

static PyObject *result(PyObject *self, PyObject *none UNUSED) {
    Operation *operation = (Operation *)self;
    return operation->done ? reply_give(operation->reply) : PyErr_Format(PyExc_RuntimeError, "the operation has no reply yet");
}

static PyObject *release(PyObject *self, PyObject *none UNUSED) {
    Operation *operation = (Operation *)self;
    operation->in_use = false;
    pins_release(&operation->pins, true);
    return Py_NewRef(Py_None);
}

static PyType_Slot operation_slots[] = {
    {Py_tp_dealloc, operation_free},
    {Py_tp_methods, (PyMethodDef[]){{"result", result, METH_NOARGS, NULL}, {"release", release, METH_NOARGS, NULL}, {0}}},
    {Py_tp_members, (PyMemberDef[]){
        {"token", T_ULONGLONG, offsetof(Operation, token), READONLY, NULL},
        {"done", T_BOOL, offsetof(Operation, done), READONLY, NULL},
        {"failed", T_BOOL, offsetof(Operation, failed), READONLY, NULL},
        {0},
    }},
    {0},
};

PyType_Spec operation_spec = {"sennit._native.Operation", sizeof(Operation), 0, SEALED, operation_slots};

static PyObject *port_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED) {
    PyObject *handle;
    Port *port = PyArg_ParseTuple(arguments, "O!", handle_type, &handle) ? (Port *)PyType_GenericAlloc(type, 0) : NULL;
    if (!port) return NULL;
    port->handle = Py_NewRef(handle);
    if (!(port->pending = PyDict_New())) Py_CLEAR(port);
    return (PyObject *)port;
}

static void port_free(Port *port) {
    Py_DECREF(port->handle);
    Py_XDECREF(port->pending);
    object_free((PyObject *)port);
}

/* settle_next gives the token of the operation whose reply it has read, or NULL if there was no memory for that. */
static PyObject *settle_next(Port *port, const uint64_t **at) {
    uint64_t number;
    struct reply reply = reply_read(at, &number);
    PyObject *token = PyLong_FromUnsignedLongLong(number), *operation = token ? Py_XNewRef(PyDict_GetItem(port->pending, token)) : NULL;
    if (!operation) return reply_clear(&reply), token;
    PyDict_DelItem(port->pending, token);
    operation_settle((Operation *)operation, reply);
    Py_DECREF(operation);
    return token;
}

static PyObject *collect(PyObject *self, PyObject *poll) {
    Port *port = (Port *)self;
    uint64_t room[ROOM_WORDS];
    struct sennit_call call = {.port = ((Handle *)port->handle)->number, .words = {poll == Py_True}, .replies = room, .reply_bytes = sizeof room};
    PyObject *tokens = library_open() ? PyList_New(0) : NULL;
    if (!tokens) return NULL;
    if (go_collect(&call)) {
        Py_BEGIN_ALLOW_THREADS
        sched_yield();
        Py_END_ALLOW_THREADS
    }
    for (const uint64_t *at = call.replies; at < call.replies + call.reply_bytes / 8;) {
        PyObject *token = settle_next(port, &at);
        if (tokens && (!token || PyList_Append(tokens, token))) Py_CLEAR(tokens);
        if (!tokens) PyErr_Clear();
        Py_XDECREF(token);
    }
    if (call.replies != room) free(call.replies);
    return tokens ? tokens : PyErr_NoMemory();
}

static PyType_Slot port_slots[] = {
    {Py_tp_new, port_new},
    {Py_tp_dealloc, port_free},
    {Py_tp_methods, (PyMethodDef[]){{"collect", collect, METH_O, NULL}, {0}}},
    {Py_tp_members, (PyMemberDef[]){
        {"handle", T_OBJECT, offsetof(Port, handle), READONLY, NULL},
        {"pending", T_OBJECT, offsetof(Port, pending), READONLY, NULL},
        {0},
    }},
    {0},
};

PyType_Spec port_spec = {"sennit._native.Port", sizeof(Port), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, port_slots};
