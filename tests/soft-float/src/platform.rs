//! How the program starts and ends. Without an operating system, it runs as a Linux process under qemu-user.

#[cfg(all(target_os = "none", target_arch = "x86_64"))]
core::arch::global_asm!(".globl _start", "_start: call {}", "mov eax, 60", "xor edi, edi", "syscall", sym main);

#[cfg(all(target_os = "none", target_arch = "aarch64"))]
core::arch::global_asm!(".globl _start", "_start: bl {}", "mov x8, 93", "mov x0, 0", "svc 0", sym main);

#[cfg_attr(target_os = "uefi", unsafe(export_name = "efi_main"))]
extern "C" fn main() -> usize {
    crate::check();
    0
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: an undefined instruction only ends the program.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("ud2", options(noreturn));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("udf 0", options(noreturn));
    }
}

/// On UEFI the runtime links `alloc`, for `boxed`. Nothing else may use it.
#[cfg(target_os = "uefi")]
mod heap {
    use core::alloc::{GlobalAlloc, Layout};

    struct Empty;

    #[global_allocator]
    static HEAP: Empty = Empty;

    // SAFETY: it never gives memory.
    unsafe impl GlobalAlloc for Empty {
        unsafe fn alloc(&self, _: Layout) -> *mut u8 {
            core::ptr::null_mut()
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }
}
