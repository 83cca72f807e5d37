//! Loaded with `LD_PRELOAD`, it stands between a process and the C library. So the binary under test is the one that
//! users run, with no fault switch in it, and no fault needs root. For 64-bit Linux.

mod control;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;
use std::{env, mem, ptr, thread};

use control::{DATA, HOME_VARIABLE, KNOB_COUNT, KNOBS, Knob, SYNCS};

const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);
const MAP_FAILED: *mut c_void = ptr::without_provenance_mut(usize::MAX);
const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const CLOCK_REALTIME: c_int = 0;
const EIO: c_int = 5;
const ENOSPC: c_int = 28;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn mmap(at: *mut c_void, length: usize, protection: c_int, flags: c_int, fd: c_int, offset: i64) -> *mut c_void;
    safe fn __errno_location() -> *mut c_int;
}

struct Shim {
    knobs: &'static [AtomicI64; KNOB_COUNT],
    data: PathBuf,
    syncs: File,
}

static SHIM: LazyLock<Shim> = LazyLock::new(|| {
    let home = PathBuf::from(env::var_os(HOME_VARIABLE).expect("the rig names a home"));
    let open = |name| File::options().read(true).append(true).open(home.join(name)).expect("the rig made the file");
    let file = open(KNOBS);
    // SAFETY: a new mapping of an open file aliases nothing.
    let knobs = unsafe { mmap(ptr::null_mut(), 8 * KNOB_COUNT, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
    assert_ne!(knobs, MAP_FAILED);
    // SAFETY: the mapping is aligned to a page, is never undone, and is valid whatever its bytes.
    Shim { knobs: unsafe { &*knobs.cast() }, data: home.join(DATA), syncs: open(SYNCS) }
});

fn knob(knob: Knob) -> i64 {
    SHIM.knobs[knob as usize].load(Relaxed)
}

fn link_to(fd: c_int) -> String {
    format!("/proc/self/fd/{fd}")
}

fn fails(fd: c_int, when: Knob, error: c_int) -> bool {
    let fails = knob(when) != 0 && fs::read_link(link_to(fd)).is_ok_and(|path| path.starts_with(&SHIM.data));
    if fails {
        // SAFETY: it points to this thread's `errno`.
        unsafe { *__errno_location() = error };
    }
    fails
}

fn sync(fd: c_int, real: impl FnOnce() -> c_int) -> c_int {
    if fails(fd, Knob::SyncFails, EIO) {
        return -1;
    }
    // What is written while the sync runs is not covered by it.
    let before = fs::metadata(link_to(fd));
    thread::sleep(Duration::from_millis(knob(Knob::SyncDelayMillis).unsigned_abs()));
    let outcome = real();
    if let (0, Ok(file)) = (outcome, before) {
        let record = [file.ino(), file.len()].map(u64::to_ne_bytes).concat();
        (&SHIM.syncs).write_all(&record).expect("the rig's own disk works");
    }
    outcome
}

fn shift(clock: c_int, time: *mut [i64; 2], outcome: c_int) -> c_int {
    if clock == CLOCK_REALTIME && outcome == 0 {
        // SAFETY: the C library has just written a `timespec` there, whose seconds come first.
        unsafe { (*time)[0] += knob(Knob::ClockAheadSeconds) };
    }
    outcome
}

/// Defines C functions, in whose bodies `$real()` calls the C library's own with the same arguments.
macro_rules! interpose {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty = |$real:ident| $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $output {
            type Function = unsafe extern "C" fn($($type),*) -> $output;
            static REAL: LazyLock<Function> = LazyLock::new(|| {
                let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).expect("it has one");
                // SAFETY: the C library has this function, with this signature.
                unsafe { mem::transmute::<*mut c_void, Function>(dlsym(RTLD_NEXT, name.as_ptr())) }
            });
            // SAFETY: the arguments are the caller's own.
            let $real = || unsafe { REAL($($argument),*) };
            $body
        }
    )*};
}

interpose! {
    write(fd: c_int, bytes: *const c_void, count: usize) -> isize =
        |real| if fails(fd, Knob::DiskIsFull, ENOSPC) { -1 } else { real() };
    fallocate(fd: c_int, mode: c_int, offset: i64, length: i64) -> c_int =
        |real| if fails(fd, Knob::DiskIsFull, ENOSPC) { -1 } else { real() };
    fsync(fd: c_int) -> c_int = |real| sync(fd, real);
    fdatasync(fd: c_int) -> c_int = |real| sync(fd, real);
    clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int = |real| shift(clock, time, real());
}
