/* Makes a Python function of each row of the table in bindings/internal/python/table.go, which explains modes and signatures. */
#include "native.h"

enum mode { NOW, HOLDING, BLOCKING, STARTED };
enum { MOST_ARGUMENTS = 10 };

struct command {
    int number, mode, count, buffers;
    bool takes_rest;
    char kinds[MOST_ARGUMENTS];
    const char *names[MOST_ARGUMENTS];
    char signature[]; /* that the names are cut from */
};

struct call {
    struct sennit_call go;
    int words;
    Port *port;
    PyThreadState *thread;     /* while the lock is released */
    PyObject *interruption[3]; /* what a signal handler has raised */
};

static bool read_timeout(struct call *call, PyObject *argument) {
    static const double most_seconds = 1ull << 32;
    if (argument == Py_None) return true;
    double seconds = PyFloat_AsDouble(argument);
    if (seconds == -1 && PyErr_Occurred()) return false;
    if (!(seconds >= 0)) return PyErr_Format(PyExc_ValueError, "timeout is %S, and must be a number of seconds from 0 up", argument), false;
    call->go.timeout_nanos = 1 + (int64_t)((seconds < most_seconds ? seconds : most_seconds) * 1e9);
    return true;
}

static bool read_word(uint64_t *word, const char *name, bool is_signed, PyObject *argument) {
    PyObject *number = PyNumber_Index(argument);
    if (!number) return false;
    *word = is_signed ? (uint64_t)PyLong_AsLongLong(number) : PyLong_AsUnsignedLongLong(number);
    bool fits = *word != UINT64_MAX || !PyErr_Occurred();
    if (!fits) {
        PyErr_Clear();
        PyErr_Format(PyExc_ValueError, "%s is %S, and must be from %lld to %llu", name, number, is_signed ? LLONG_MIN : 0, is_signed ? LLONG_MAX : ULLONG_MAX);
    }
    Py_DECREF(number);
    return fits;
}

static bool is_of(PyTypeObject *type, PyObject *argument) {
    return Py_TYPE(argument) == type || (PyErr_Format(PyExc_TypeError, "expected %R, and got %R", type, Py_TYPE(argument)), false);
}

static bool read_text(struct pins *pins, PyObject *argument) {
    PyObject *utf8 = PyUnicode_AsUTF8String(argument);
    bool pinned = utf8 && pins_add(pins, 'r', utf8);
    Py_XDECREF(utf8);
    return pinned;
}

static bool read_argument(struct call *call, struct pins *pins, char kind, const char *name, PyObject *argument) {
    switch (kind) {
    case 'h': return is_of(handle_type, argument) && (call->go.target = ((Handle *)argument)->number);
    case 'p': return argument == Py_None || (is_of(port_type, argument) && (call->port = (Port *)argument));
    case 't': return read_timeout(call, argument);
    case 'i':
    case 'u': return read_word(&call->go.words[call->words++], name, kind == 'i', argument);
    case 'b': return (int64_t)(call->go.words[call->words++] = (uint64_t)PyObject_IsTrue(argument)) >= 0;
    case 's': return read_text(pins, argument);
    case 'g':
    case 'l': return pins_add(pins, kind, argument) && (call->go.words[call->words++] = argument == Py_None ? 0 : ((Buffer *)argument)->handle, true);
    default: return pins_add(pins, kind, argument);
    }
}

static bool read_arguments(struct call *call, struct pins *pins, const struct command *command, PyObject *const *arguments, Py_ssize_t count) {
    Py_ssize_t rest = count - command->count;
    if (!pins_reserve(pins, (size_t)(command->buffers + (rest > 0 ? rest : 0)))) return false;
    if (command->takes_rest ? rest < -1 : rest != 0) return PyErr_Format(PyExc_TypeError, "expected %d arguments", command->count), false;
    for (Py_ssize_t i = 0; i < count; i++) {
        Py_ssize_t at = i < command->count ? i : command->count - 1;
        if (!read_argument(call, pins, command->kinds[at], command->names[at], arguments[i])) return false;
    }
    call->go.spans = pins->spans, call->go.span_count = pins->count;
    return true;
}

static bool run_handlers(struct sennit_call *go) {
    struct call *call = (struct call *)go;
    if (call->interruption[0]) return true;
    PyEval_RestoreThread(call->thread);
    if (PyErr_CheckSignals()) PyErr_Fetch(&call->interruption[0], &call->interruption[1], &call->interruption[2]);
    call->thread = PyEval_SaveThread();
    return call->interruption[0];
}

/* enter calls Go, and reports false if the reply comes later. */
static bool enter(struct call *call, bool blocking, struct reply *reply) {
    uint64_t room[ROOM_WORDS], token;
    call->go.replies = room, call->go.reply_bytes = sizeof room;
    if (blocking) {
        call->go.run_handlers = library_on_main_thread() ? run_handlers : NULL, call->thread = PyEval_SaveThread();
        library_hold_at_exit();
        go_call(&call->go);
        library_hold_at_exit();
        PyEval_RestoreThread(call->thread);
    } else {
        go_call(&call->go);
    }
    const uint64_t *at = call->go.replies;
    if (call->go.reply_bytes) *reply = reply_read(&at, &token);
    if (call->go.replies != room) free(call->go.replies);
    return call->go.reply_bytes;
}

static PyObject *call_and_wait(struct call *call, const struct command *command, PyObject *const *arguments, Py_ssize_t count) {
    struct pins pins;
    struct reply reply = {0};
    bool valid = read_arguments(call, &pins, command, arguments, count);
    if (valid) enter(call, command->mode == BLOCKING, &reply);
    pins_release(&pins, reply.items);
    PyObject *items = valid && !call->interruption[0] ? reply_give(reply) : NULL;
    reply_clear(&reply);
    if (call->interruption[0]) PyErr_Restore(call->interruption[0], call->interruption[1], call->interruption[2]);
    return items;
}

/* begin gives an operation. One that is HOLDING raises its failure at once. */
static PyObject *begin(struct call *call, const struct command *command, PyObject *const *arguments, Py_ssize_t count) {
    static uint64_t last_token;
    PyObject *self = PyType_GenericAlloc(operation_type, 0), *token = NULL;
    Operation *operation = (Operation *)self;
    struct reply reply;
    if (!self || !read_arguments(call, &operation->pins, command, arguments, count)) goto fail;
    call->go.token = operation->token = ++last_token;
    if (call->port) {
        call->go.port = ((Handle *)call->port->handle)->number;
        if (library_refuses() || !(token = PyLong_FromUnsignedLongLong(operation->token)) || PyDict_SetItem(call->port->pending, token, self)) goto fail;
    }
    if (!enter(call, false, &reply)) {
        operation->in_use = true;
    } else if (command->mode == STARTED) {
        if (token) PyDict_DelItem(call->port->pending, token);
        operation_settle(operation, reply);
    } else if (operation->reply = reply, !(operation->done = operation->in_use = reply.items != NULL)) {
        reply_give(reply);
        goto fail;
    }
    Py_XDECREF(token);
    return self;
fail:
    Py_XDECREF(token);
    Py_XDECREF(self);
    return NULL;
}

static PyObject *invoke(PyObject *capsule, PyObject *const *arguments, Py_ssize_t count) {
    const struct command *command = PyCapsule_GetPointer(capsule, NULL);
    struct call call = {.go.command = (uint64_t)command->number};
    if (!library_open() || (command->mode == BLOCKING && library_refuses())) return NULL;
    return (command->mode == NOW || command->mode == BLOCKING ? call_and_wait : begin)(&call, command, arguments, count);
}

static void command_free(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, NULL)); }

PyObject *bind_command(PyObject *module UNUSED, PyObject *arguments) {
    static PyMethodDef method = {"command", (PyCFunction)(void (*)(void))invoke, METH_FASTCALL, NULL};
    int number, mode;
    const char *signature;
    if (!PyArg_ParseTuple(arguments, "iis", &number, &mode, &signature)) return NULL;
    struct command *command = calloc(1, sizeof *command + strlen(signature) + 1);
    if (!command) return PyErr_NoMemory();
    command->number = number, command->mode = mode;
    char *name = strcpy(command->signature, signature), *colon;
    for (; command->count < MOST_ARGUMENTS && (colon = strchr(name, ':')); name = colon + 2 + (colon[2] == ' ')) {
        *colon = 0, command->names[command->count] = name, command->kinds[command->count++] = colon[1];
        command->buffers += strchr("rwxyRsgl", colon[1]) != NULL;
        command->takes_rest = colon[1] == 'R';
    }
    PyObject *capsule = PyCapsule_New(command, NULL, command_free), *function = capsule ? PyCFunction_New(&method, capsule) : (free(command), NULL);
    Py_XDECREF(capsule);
    return function;
}
