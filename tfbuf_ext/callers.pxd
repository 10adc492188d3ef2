# Telling which framework asks for an export, for those that would mishandle it unless we know.

cdef extern from *:
    """
    #include <string.h>
    #include <unwind.h>

    /* Whether the innermost Python frame is in a module whose name starts with `prefix`. */
    static inline int tfbuf_called_from(PyObject* name_key, const char* prefix) {
        PyObject* globals = PyEval_GetGlobals();
        PyObject* name = globals == NULL ? NULL : PyDict_GetItem(globals, name_key);
        return name != NULL && PyUnicode_CheckExact(name) && PyUnicode_IS_COMPACT_ASCII(name)
            && strncmp((const char*)PyUnicode_DATA(name), prefix, strlen(prefix)) == 0;
    }

    typedef struct { void* function; int frames_left; int found; } tfbuf_FrameSearch;

    static inline _Unwind_Reason_Code tfbuf_visit_frame(struct _Unwind_Context* frame, void* arg) {
        tfbuf_FrameSearch* search = (tfbuf_FrameSearch*)arg;
        search->found = (void*)_Unwind_GetRegionStart(frame) == search->function;
        return search->found || --search->frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
    }

    /* Whether the builtin function `function` is among the nearest callers on the C stack. */
    static inline int tfbuf_called_by(PyObject* function) {
        tfbuf_FrameSearch search = {NULL, 16, 0};
        if (!PyCFunction_Check(function)) return 0;
        search.function = (void*)PyCFunction_GET_FUNCTION(function);
        _Unwind_Backtrace(tfbuf_visit_frame, &search);
        return search.found;
    }
    """
    bint called_from "tfbuf_called_from"(object name_key, const char* prefix) noexcept
    bint called_by "tfbuf_called_by"(object function) noexcept


cdef inline bint torch_is_calling() noexcept:
    return called_from("__name__", "torch.")


cdef inline bint jax_or_tensorflow_is_calling() noexcept:
    return called_from("__name__", "jax.") or called_from("__name__", "tensorflow.")
