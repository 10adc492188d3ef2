# Telling which framework asks for an export, for those that would mishandle it unless we know.

cdef extern from *:
    """
    #include <string.h>
    #include <unwind.h>

    /* The name of the innermost Python frame's module, borrowed, or "". */
    static inline const char* tfbuf_calling_module(PyObject* name_key) {
        PyObject* globals = PyEval_GetGlobals();
        PyObject* name = globals == NULL ? NULL : PyDict_GetItem(globals, name_key);
        int is_plain = name && PyUnicode_CheckExact(name) && PyUnicode_IS_COMPACT_ASCII(name);
        return is_plain ? (const char*)PyUnicode_DATA(name) : "";
    }
    #define tfbuf_starts_with(text, prefix) (strncmp(text, prefix, sizeof(prefix) - 1) == 0)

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
    const char* calling_module "tfbuf_calling_module"(object name_key) noexcept
    bint starts_with "tfbuf_starts_with"(const char* text, const char* literal) noexcept
    bint called_by "tfbuf_called_by"(object function) noexcept


cdef inline bint torch_is_calling() noexcept:
    return starts_with(calling_module("__name__"), "torch.utils.dlpack")


cdef inline bint jax_or_tensorflow_is_calling() noexcept:
    cdef const char* name = calling_module("__name__")
    # Their functions that map over containers only call what the user gave, such as np.asarray.
    if name[0] == c"j":
        return starts_with(name, "jax.") and not starts_with(name, "jax._src.tree")
    if name[0] == c"t" and starts_with(name, "tensorflow."):
        return not starts_with(name, "tensorflow.python.util.nest")
    return False
