"""Hearing of the calls that traced code makes, through the thread's profile function.

This is the part that runs at every call. `tfbuf.graph.state.watcher` has the rest.
"""

from cpython.ref cimport PyObject

from tfbuf_ext.bindings.tensor.tracing cimport current_tracer

cdef extern from "Python.h":
    ctypedef struct PyFrameObject
    ctypedef int (*Py_tracefunc)(PyObject*, PyFrameObject*, int, PyObject*) except -1
    ctypedef struct PyThreadState:
        Py_tracefunc c_profilefunc
        PyObject* c_profileobj
    PyThreadState* PyThreadState_Get()
    void PyEval_SetProfile(Py_tracefunc function, PyObject* argument)
    object code_of "(PyObject*)PyFrame_GetCode"(PyFrameObject* frame)
    enum:
        PyTrace_CALL
        PyTrace_RETURN
        PyTrace_C_CALL


cpdef enum Role:
    OWN  # tfbuf, and the libraries that it calls
    USER
    LIBRARY
    IGNORED  # with all that it calls


cdef class CallHook:
    """A subclass has these methods:

    - `role_of(frame)`, which is asked once for each code object;
    - `enter(frame, role)`, when a user's or a library's code object first runs;
    - `call_builtin(function, role)`, for each call of a built-in function.
    """

    # False if some calls went unheard, as they do at a debugger's prompt.
    cdef public bint is_complete
    # By id, generators' frames, each with whether it has run.
    cdef readonly dict watched_frames
    # By the id of a code object, which `codes` keeps alive.
    cdef dict roles
    cdef set entered
    cdef list codes
    # The role of each frame that is running.
    cdef list stack
    # A profiler that was there before, and goes on hearing everything.
    cdef Py_tracefunc outer_function
    cdef object outer_argument

    def __cinit__(self):
        self.watched_frames = {}
        self.roles = {}
        self.entered = set()
        self.codes = []
        self.stack = []

    def run(self, function):
        cdef PyThreadState* thread = PyThreadState_Get()
        cdef Py_tracefunc previous = thread.c_profilefunc
        cdef bint has_argument = thread.c_profileobj != NULL
        argument = <object>thread.c_profileobj if has_argument else None
        if previous != on_event:
            self.outer_function, self.outer_argument = previous, argument
        self.is_complete = True
        PyEval_SetProfile(on_event, <PyObject*>self)
        try:
            return function()
        finally:
            if thread.c_profileobj == <PyObject*>self:
                PyEval_SetProfile(previous, <PyObject*>argument if has_argument else NULL)
            else:
                self.is_complete = False
            if not self.roles:
                self.is_complete = False

    def hear_again(self, code):
        """Has `enter` called for the code's next call too."""
        self.entered.discard(<size_t><void*>code)

    def __call__(self, frame, event, argument):
        """Reached if traced code takes `sys.getprofile()` away, and then puts it back."""
        self.is_complete = False

    cdef int role_for(self, PyFrameObject* frame, int caller) except -1:
        if caller == IGNORED:
            return IGNORED
        code = code_of(frame)
        key = <size_t><void*>code
        known = self.roles.get(key)
        if known is None:
            known = self.roles[key] = self.role_of(<object>frame)
            self.codes.append(code)
        cdef int role = known
        if role == OWN or role == IGNORED:
            return role
        if role == LIBRARY and caller == OWN:
            return OWN
        if current_tracer() is None:
            return IGNORED  # the body of a user's op, which runs again at every call
        if key not in self.entered:
            self.entered.add(key)
            self.enter(<object>frame, known)
        if self.watched_frames and <size_t>frame in self.watched_frames:
            self.watched_frames[<size_t>frame] = True
        return role

    cdef int hear(self, PyFrameObject* frame, int event, PyObject* argument) except -1:
        cdef int role = self.stack[-1] if self.stack else OWN
        if event == PyTrace_CALL:
            self.stack.append(self.role_for(frame, role))
        elif event == PyTrace_RETURN and self.stack:
            self.stack.pop()
        elif event == PyTrace_C_CALL and (role == USER or role == LIBRARY):
            self.call_builtin(<object>argument, role)
        return 0


cdef int on_event(PyObject* owner, PyFrameObject* frame, int event, PyObject* argument) except -1:
    cdef CallHook hook = <CallHook>owner
    try:
        if hook.outer_function != NULL:
            hook.outer_function(<PyObject*>hook.outer_argument, frame, event, argument)
        return hook.hear(frame, event, argument)
    except BaseException:
        hook.is_complete = False
        raise


def current_hook():
    """The hook that hears this thread's calls, or None."""
    cdef PyThreadState* thread = PyThreadState_Get()
    return <object>thread.c_profileobj if thread.c_profilefunc == on_event else None
