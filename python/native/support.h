/* Shorthands for Python's C API. */
#ifndef SELION_PYTHON_SUPPORT_H
#define SELION_PYTHON_SUPPORT_H

#include <Python.h>

#define WITHOUT_GIL(statement)                      \
    do {                                            \
        PyThreadState *saved = PyEval_SaveThread(); \
        statement;                                  \
        PyEval_RestoreThread(saved);                \
    } while (0)

/* Moves a new reference, or NULL for a failure, into a list. After a failure the list is NULL. */
static inline void list_append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

#endif
