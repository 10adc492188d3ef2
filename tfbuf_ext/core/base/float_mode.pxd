# Results must not depend on the caller's rounding mode, flushing of subnormals or traps. Every
# kernel runs in the default mode (runner.pxd). Code that rounds a float elsewhere uses these.

cdef extern from "core/base/float_mode.h" nogil:
    ctypedef struct FloatMode:
        pass

    bint has_default_float_mode() noexcept
    # Returns the mode that was in force, for set_float_mode to restore.
    FloatMode set_default_float_mode() noexcept
    void set_float_mode(FloatMode mode) noexcept
    # Casts, as the default mode does them.
    float double_to_float(double value) noexcept
    double float_to_double(float value) noexcept
