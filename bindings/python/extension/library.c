/* Loads libsennit.so on first use, and keeps forked children and an exiting interpreter away from it. */
#include "native.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

void (*go_call)(struct sennit_call *call);
bool (*go_collect)(struct sennit_call *call);
PyObject *adapt_hook, *exception_hook;

static PyObject *path, *main_thread_hook, *fork_error, *closed_error;
static unsigned long long digest;
static const bool *forked; /* true in the child of any fork, even one by C */
static _Atomic uintptr_t exiting_thread;
static uintptr_t main_thread;
static bool exited;

static PyObject *configure(PyObject *module UNUSED, PyObject *arguments) {
    PyObject **kept[] = {&path, &main_thread_hook, &adapt_hook, &exception_hook, &fork_error, &closed_error}, *given[6];
    if (!PyArg_ParseTuple(arguments, "KSOOOOO", &digest, given, given + 1, given + 2, given + 3, given + 4, given + 5)) return NULL;
    for (int i = 0; i < 6; i++) *kept[i] = Py_NewRef(given[i]);
    return Py_NewRef(Py_None);
}

static bool refuse_child(void) {
    PyErr_SetString(fork_error, "Sennit cannot run in a process that was forked after its parent had used it, as Go's runtime does not "
                                "survive a fork: start processes by the method \"spawn\" or \"forkserver\"");
    return false;
}

static bool load(void) {
    PyObject *ident = PyObject_CallNoArgs(main_thread_hook);
    if (!ident) return false;
    main_thread = PyLong_AsUnsignedLongMask(ident);
    Py_DECREF(ident);
    if (go_call) return true; /* another thread has run meanwhile */
    /* A process can hold only one Go runtime, and the MPI library may have brought it. */
    void *library = dlopen("libsennit.so", RTLD_NOW | RTLD_NOLOAD);
    if (!library && !(library = dlopen(PyBytes_AsString(path), RTLD_NOW))) return PyErr_SetString(PyExc_ImportError, dlerror()), false;
    uint64_t (*begin)(uintptr_t) = (uint64_t (*)(uintptr_t))dlsym(library, "sennit_py_begin");
    if (begin && *(forked = dlsym(library, "sennit_forked"))) return refuse_child();
    if (!begin || begin(main_thread) != digest) {
        return PyErr_SetString(PyExc_ImportError, "the libsennit.so that this process has loaded is of another version than package sennit"), false;
    }
    fork_watch();
    go_collect = (bool (*)(struct sennit_call *))dlsym(library, "sennit_py_collect");
    go_call = (void (*)(struct sennit_call *))dlsym(library, "sennit_py_call");
    return true;
}

bool library_open(void) { return go_call ? !*forked || refuse_child() : load(); }

bool library_usable(void) { return go_call && !*forked && !exiting_thread; }

bool library_on_main_thread(void) { return main_thread == (uintptr_t)pthread_self(); }

bool library_refuses(void) {
    if (!exited || exiting_thread != (uintptr_t)pthread_self()) return false;
    PyErr_SetString(closed_error, "Sennit has closed, as the interpreter is exiting");
    return true;
}

/* A daemon thread is about to be stopped, and should not first complain of a call that the exit has ended. */
void library_hold_at_exit(void) {
    while (exiting_thread && exiting_thread != (uintptr_t)pthread_self()) pause();
}

void library_release(uint64_t handle) {
    uint64_t room[3];
    if (library_usable()) go_call(&(struct sennit_call){.words = {handle}, .replies = room, .reply_bytes = sizeof room});
}

static PyObject *check(PyObject *module UNUSED, PyObject *none UNUSED) { return library_open() ? Py_NewRef(Py_None) : NULL; }

static PyObject *is_usable(PyObject *module UNUSED, PyObject *none UNUSED) { return PyBool_FromLong(library_usable()); }

static PyObject *close_at_exit(PyObject *module UNUSED, PyObject *close) {
    exiting_thread = (uintptr_t)pthread_self();
    PyObject *result = PyObject_CallNoArgs(close);
    exited = true;
    return result;
}

PyMethodDef library_functions[] = {
    {"configure", configure, METH_VARARGS, NULL},
    {"check", check, METH_NOARGS, NULL},
    {"is_usable", is_usable, METH_NOARGS, NULL},
    {"close_at_exit", close_at_exit, METH_O, NULL},
    {0},
};
