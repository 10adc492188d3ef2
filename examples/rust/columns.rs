//! A Rust library that takes and returns tensors through a plain `extern` block, with no crate.
//!
//!     rustc --edition 2021 --crate-type cdylib columns.rs -C link-args="$(tfbuf config --libs)"

use std::os::raw::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::{ffi::CStr, mem::size_of, slice};

#[repr(C)]
pub struct Handle([u8; 0]);
#[repr(C)]
pub struct Status([u8; 0]);

const TF_DOUBLE: c_int = 2;
const TF_INVALID_ARGUMENT: c_int = 3;

type Deallocator = unsafe extern "C" fn(data: *mut c_void, length: usize, arg: *mut c_void);

// From tfbuf/handle.h and tfbuf/tf_status.h. The prefixed names reach tfbuf even in a process
// that has real TensorFlow too.
extern "C" {
    #[link_name = "tfbuf_TF_SetStatus"]
    fn TF_SetStatus(status: *mut Status, code: c_int, message: *const c_char);
    #[link_name = "tfbuf_TFE_TensorHandleDataType"]
    fn TFE_TensorHandleDataType(handle: *mut Handle) -> c_int;
    #[link_name = "tfbuf_TFE_TensorHandleNumDims"]
    fn TFE_TensorHandleNumDims(handle: *mut Handle, status: *mut Status) -> c_int;
    #[link_name = "tfbuf_TFE_TensorHandleDeviceType"]
    fn TFE_TensorHandleDeviceType(handle: *mut Handle, status: *mut Status) -> *const c_char;
    fn TFBUF_HandleData(handle: *mut Handle) -> *mut c_void;
    fn TFBUF_HandleDims(handle: *mut Handle) -> *const i64;
    fn TFBUF_HandleStrides(handle: *mut Handle) -> *const i64;
    fn TFBUF_WrapStrided(
        dtype: c_int,
        dims: *const i64,
        strides: *const i64,
        num_dims: c_int,
        data: *mut c_void,
        length: usize,
        offset: usize,
        read_only: bool,
        deallocator: Deallocator,
        deallocator_arg: *mut c_void,
        status: *mut Status,
    ) -> *mut Handle;
}

/// Returns an owned handle over the vector's own memory, or null.
unsafe fn hand_over(mut values: Vec<f64>, status: *mut Status) -> *mut Handle {
    unsafe extern "C" fn drop_vector(_: *mut c_void, _: usize, vector: *mut c_void) {
        drop(Box::from_raw(vector.cast::<Vec<f64>>()));
    }
    let count = values.len() as i64;
    let length = values.len() * size_of::<f64>();
    let data = values.as_mut_ptr().cast();
    let vector = Box::into_raw(Box::new(values)).cast();
    TFBUF_WrapStrided(
        TF_DOUBLE,
        &count,
        null(),
        1,
        data,
        length,
        0,
        false,
        drop_vector,
        vector,
        status,
    )
}

/// Returns an owned vector of the sums of a matrix's columns, or null with the status set.
///
/// # Safety
///
/// Both arguments are borrowed, and each is null or was made by tfbuf.
#[no_mangle]
pub unsafe extern "C" fn column_sums(matrix: *mut Handle, status: *mut Status) -> *mut Handle {
    if TFE_TensorHandleDataType(matrix) != TF_DOUBLE
        || TFE_TensorHandleNumDims(matrix, status) != 2
        || CStr::from_ptr(TFE_TensorHandleDeviceType(matrix, status)).to_bytes() != b"CPU"
    {
        let message = b"expected a float64 matrix on the CPU\0";
        TF_SetStatus(status, TF_INVALID_ARGUMENT, message.as_ptr().cast());
        return null_mut();
    }
    let shape = slice::from_raw_parts(TFBUF_HandleDims(matrix), 2);
    let strides = slice::from_raw_parts(TFBUF_HandleStrides(matrix), 2);
    let data = TFBUF_HandleData(matrix).cast::<f64>();

    let mut sums = vec![0.0; shape[1] as usize];
    for row in 0..shape[0] {
        for (column, sum) in (0..).zip(&mut sums) {
            // Shared memory may be at any alignment.
            *sum += data
                .offset((row * strides[0] + column * strides[1]) as isize)
                .read_unaligned();
        }
    }
    hand_over(sums, status)
}
