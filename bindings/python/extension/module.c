/* The extension sennit._native, which calls the Go in libsennit.so. _native.pyi describes what Python sees. */
#include "native.h"

static PyMethodDef functions[] = {
    {"bind", bind_command, METH_VARARGS, NULL},
    {"read_dlpack", read_dlpack, METH_O, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "sennit._native", .m_size = -1, .m_methods = functions};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type) {
    return (*type = (PyTypeObject *)PyType_FromSpec(spec)) && PyModule_AddType(module, *type) == 0;
}

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddFunctions(module, library_functions) == 0 && add_type(module, &handle_spec, &handle_type) &&
        add_type(module, &buffer_spec, &buffer_type) && add_type(module, &operation_spec, &operation_type) && add_type(module, &port_spec, &port_type)) {
        return module;
    }
    Py_XDECREF(module);
    return NULL;
}
